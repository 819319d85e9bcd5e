"""install --dry-run: what the real run would do here, and the commands of its build."""

from collections.abc import Iterator

from ompibuild.build import build_cache
from ompibuild.build.choices import BuildChoices, choose_build, require_passed
from ompibuild.build.options import InstallOptions
from ompibuild.build.replay import dry_run_script, one_line_comment
from ompibuild.errors import OmpibuildError
from ompibuild.events import Reporter
from ompibuild.installer.earlier import compare
from ompibuild.installer.faults import left_out_warning, upgrade_warning
from ompibuild.prefix.access import Prefix
from ompibuild.prefix.packs import checked_pack
from ompibuild.prefix.placing import refuse_another_mpi
from ompibuild.prefix.unfinished import unfinished_install
from ompibuild.records.manifest import Build, read_manifest
from ompibuild.source.network.failures import not_in_cache
from ompibuild.source.packages import channel_folder


def dry_run(options: InstallOptions, prefix: Prefix, reporter: Reporter) -> tuple[Build, str]:
    prefix.require_folder()
    if not options.sudo and (denied := prefix.unwritable_folder()):
        reporter.warn(f"you cannot write in {denied}", "add --sudo to the real run")
    if options.from_pack:
        pack = checked_pack(options.from_pack, options.source.sha256, options.prefix, prefix.env)
        build, found = pack.build, None
        reporter.warn_of(left_out_warning(build))
        script = _comments(
            f"Nothing is built: the pack holds Open MPI {pack.build.version}.",
            f"Its {len(pack.files)} files are checked, and moved to {options.prefix}",
        )
    else:
        found = choose_build(options, prefix.env)
        checks = found.checks()
        reporter.warn_of(*(check for check in checks if check.status == "warn"))
        require_passed(checks)
        build, script = found.spec.describe(), dry_run_script(found)
    try:
        news = list(_news(options, build, found))
    except OmpibuildError as error:
        news = [f"The real run would be refused: {error.message}", *error.lines()[1:]]
    news += ["The steps below are those of an install from the start."] if news else []
    return build, _comments(*news) + script


def _comments(*lines: str) -> str:
    return "".join(f"{one_line_comment(line)}\n" for line in lines)


def _news(options: InstallOptions, build: Build, found: BuildChoices | None) -> Iterator[str]:
    """What would keep the real run from building. Raises what would stop it."""
    earlier = read_manifest(options.prefix)
    if unfinished_install(options.prefix):
        yield f"The real run would first undo an interrupted change to {options.prefix}."
        return
    if not earlier and not options.replace:
        refuse_another_mpi(options.prefix)
    if found and options.source.offline:
        _require_cached(found)
    if found and not (found.spec.header_sha256 and build.source["sha256"]):
        if earlier:
            yield "The prefix holds a build. Only the downloads can show whether it is this one."
    elif earlier and compare(options, earlier, build).finished:
        yield f"{options.prefix} already holds this build, so the real run would build nothing."
        if not options.replace and (upgrade := upgrade_warning(options, earlier.build)):
            yield from [*upgrade.detail.splitlines(), f"To upgrade it: {upgrade.fix}"]
    elif found and not options.no_cache:
        packs = build_cache.usable_packs(
            found.cache, found.spec, found.env, Reporter(), relocatable=options.relocatable
        )
        if pack := next(packs, None):
            yield f"The cache holds this build, so the real run would take it from {pack.path}."


def _require_cached(found: BuildChoices) -> None:
    from_folder = channel_folder(found.options.source)
    for source in found.spec.archives:
        local = source.origin.startswith("/") or (from_folder and source.name.endswith(".conda"))
        if not local and not source.path.is_file():
            raise not_in_cache(source.name, found.cache)
    if not found.spec.header_sha256:
        raise not_in_cache("CUDA's headers", found.cache)
