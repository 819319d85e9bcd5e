"""The whole install: inputs, a staged build, its checks, and the swap into the prefix."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from ompibuild.build import build_cache
from ompibuild.build.choices import BuildChoices
from ompibuild.build.execute import build_stage
from ompibuild.build.inputs import gather_inputs
from ompibuild.build.options import InstallOptions, validate
from ompibuild.build.replay import replay_script
from ompibuild.build.shadowing import shadow_checks
from ompibuild.build.spec import BuildSpec
from ompibuild.build.staging import remove_html_docs
from ompibuild.build.steps import log_heading
from ompibuild.build.workspace import is_private, make_private, work_folder
from ompibuild.checks.stage import check_stage
from ompibuild.errors import OmpibuildError, UsageError
from ompibuild.events import Reporter
from ompibuild.installer.dry_run import dry_run
from ompibuild.installer.earlier import compare
from ompibuild.installer.faults import left_out_warning, upgrade_warning
from ompibuild.installer.migration.in_place import migrate
from ompibuild.installer.own_files import lacking_files
from ompibuild.installer.user_settings import recipe_with, stage_settings, update_settings
from ompibuild.prefix.access import Prefix
from ompibuild.prefix.needs import find_needs, what_lacks
from ompibuild.prefix.no_fortran import add_fortran_notices
from ompibuild.prefix.packs import Pack, checked_pack, stage_pack, take_edits
from ompibuild.prefix.placing import plan_placing, refuse_another_mpi, some_of
from ompibuild.prefix.rewrite import NewFile, rewrite_files
from ompibuild.prefix.settings import installed_profile, todays_defaults, write_defaults
from ompibuild.prefix.settings_files import SettingsFile, edited_settings, settings_among
from ompibuild.prefix.stage import staged
from ompibuild.prefix.transaction import content_id
from ompibuild.records import installs
from ompibuild.records.manifest import RECIPE_PATH, Build, Manifest, read_manifest
from ompibuild.records.runlog import RunLog
from ompibuild.support.files import remove_tree, write_text
from ompibuild.support.folders import cache_dir, scratch_dir, state_dir
from ompibuild.verification.flow import verify_as_step
from ompibuild.verification.options import VerifyOptions
from ompibuild.verification.report import VerifyReport

_BUILD_ANEW = "if the machine has changed since, add --replace --no-cache to build it anew"


@dataclass(frozen=True)
class InstallResult:
    """The result of install. `report` is None when nothing was verified."""

    prefix: Path
    build: Build
    log_dir: Path
    report: VerifyReport | None
    script: str = ""  # of a dry run

    @property
    def exit_code(self) -> int:
        """A GPU transfer that could not be tried fails no install."""
        return 1 if self.report and self.report.exit_code == 1 else 0

    def to_json(self) -> dict[str, Any]:
        result = {"exit_code": self.exit_code, "prefix": self.prefix, "build": asdict(self.build)}
        if self.script:
            return {**result, "script": self.script}
        verify = self.report and self.report.to_json()
        return {
            **result,
            "recipe": self.prefix / RECIPE_PATH,
            "log": self.log_dir,
            "verify": verify,
        }


def install(options: InstallOptions, env: Mapping[str, str], reporter: Reporter) -> InstallResult:
    validate(options)
    prefix = Prefix(options.prefix, env, options.sudo)
    logs = _log_folder(options, env)
    if options.dry_run:
        build, script = dry_run(options, prefix, reporter)
        return InstallResult(options.prefix, build, logs, None, script)
    with prefix.exclusive(reporter), RunLog(logs, "install", reporter) as run_log:
        run_log.record(prefix=options.prefix)
        result = _Installation(options, prefix, run_log).run()
        run_log.record(exit_code=result.exit_code)
    return result


def _log_folder(options: InstallOptions, env: Mapping[str, str]) -> Path:
    """Nothing may be written in --source-dir, which is often the working directory."""
    logs = (options.log_dir or Path("logs")).absolute()
    if not options.source.source_dir:
        return logs
    tree = options.source.source_dir.resolve()
    if not options.log_dir and logs.resolve().is_relative_to(tree):
        logs = state_dir(env) / "logs"
    folders = {"--prefix": options.prefix, "--log-dir": logs}
    folders["--cache-dir"] = options.cache_dir or cache_dir(env)
    folders["--build-dir"] = scratch_dir(env, options.build_dir)
    for flag, folder in folders.items():
        if folder.resolve().is_relative_to(tree):
            message = f"{folder} lies inside the source folder, which the build must not change"
            raise UsageError(message, fix=f"give {flag} a folder outside {tree}")
    return logs


class _Installation:
    def __init__(self, options: InstallOptions, prefix: Prefix, run_log: RunLog) -> None:
        self.options = options
        self.prefix = prefix
        self.env = prefix.env
        self.run_log = run_log
        self.reporter = run_log.reporter
        self.work = work_folder(prefix.path, options.build_dir, self.env)
        self.root = staged(self.work, prefix.path)
        self.earlier = read_manifest(prefix.path)
        self.from_cache = False
        self.packed: dict[str, SettingsFile] = {}

    def run(self) -> InstallResult:
        if not self.earlier and not self.options.replace:
            refuse_another_mpi(self.prefix.path)
        origin = self._origin()
        build = origin.build if isinstance(origin, Pack) else origin.spec.describe()
        found = None if isinstance(origin, Pack) else origin
        self.run_log.record(build=asdict(build))
        if self.earlier and self._already_installed(self.earlier, build, origin):
            self.reporter.note(f"{self.prefix.path} already holds this build")
            renew = self.options.replace
            defaults = todays_defaults(self.prefix.path, self.earlier) if renew else {}
            update_settings(
                self.prefix, self.earlier, defaults, self.options.settings, self.reporter
            )
            migrate(self.prefix, found, self.reporter)
            self._update_recipe()
            build, report = self.earlier.build, self._verify(protecting=False)
            self._as_built(found, build)
        else:
            self.prefix.require_rights(self.earlier.files if self.earlier else ())
            make_private(self.work.parent)
            self.work.mkdir(exist_ok=True)
            if isinstance(origin, Pack):
                self._reuse(origin)
            else:
                build = self._reuse_or_build(origin)
            found = self._as_built(found, build)
            cache = found.cache if found and not self.options.no_cache else None
            own_files = lacking_files(self.root, build, found, self.env, self.reporter, cache)
            for name, file in own_files.items():
                file.write(self.root / name)
            report = self._place_and_verify(build)
        if self.from_cache and report and report.exit_code == 1:
            self.reporter.note(f"This build came from the cache; {_BUILD_ANEW}.")
        self._tell_of_faults(build)
        self._remember()
        if self.work.exists() and is_private(self.work.parent):
            remove_tree(self.work)
        return InstallResult(self.prefix.path, build, self.run_log.folder, report)

    def _update_recipe(self) -> None:
        """With the edits made since. One that the user changed is theirs."""
        prefix, manifest = self.prefix.path, read_manifest(self.prefix.path)
        if not manifest or content_id(prefix / RECIPE_PATH) != manifest.files.get(RECIPE_PATH, ""):
            return
        try:
            if text := recipe_with(prefix, prefix, edited_settings(prefix, manifest)):
                self.prefix.require_rights([RECIPE_PATH])
                rewrite_files(self.prefix, manifest, {RECIPE_PATH: NewFile(os.fsencode(text))})
                self.reporter.note(f"wrote your own settings into {RECIPE_PATH}")
        except OmpibuildError as error:
            self.reporter.warn(f"cannot update {RECIPE_PATH}: {error.message}", error.fix)

    def _tell_of_faults(self, build: Build) -> None:
        repeated = self.earlier and not self.options.replace and not self.options.from_pack
        upgrade = upgrade_warning(self.options, build) if repeated else None
        self.reporter.warn_of(left_out_warning(build), upgrade)

    def _origin(self) -> Pack | BuildChoices:
        if path := self.options.from_pack:
            self.reporter.warn_of(*shadow_checks(self.prefix.path, self.env))
            return checked_pack(path, self.options.source.sha256, self.prefix.path, self.env)
        found = gather_inputs(self.options, self.env, self.run_log)
        self._write_replay(found)
        return found

    def _write_replay(self, found: BuildChoices) -> None:
        write_text(self.run_log.folder / "replay.sh", replay_script(found), 0o755)

    def _as_built(self, found: BuildChoices | None, build: Build) -> BuildChoices | None:
        """The choices and the logs, once it is known which of our patches were left out."""
        if found and found.spec.key == build.key and build.left_out_patches:
            found = found.with_spec(builtin=found.spec.builtin.only(build.builtin_patches))
            self._write_replay(found)
            self.run_log.record(build=asdict(found.spec.describe()))
        return found

    def _already_installed(
        self, earlier: Manifest, build: Build, origin: Pack | BuildChoices
    ) -> bool:
        found = compare(self.options, earlier, build)
        if found.changed and not self.options.replace:
            self.reporter.warn(
                f"changed since the install, and left so: {', '.join(some_of(found.changed))}",
                "add --replace to get the original files back",
            )
        if found.finished and isinstance(origin, Pack):
            return not self._takes_settings_of(origin, earlier)
        if found.finished and self.options.replace:
            # A library that it was built against may have left the machine.
            needs = find_needs(self.prefix.path, earlier.files, earlier.build)
            return not what_lacks(earlier.build, needs, self.env)
        return found.finished

    def _takes_settings_of(self, pack: Pack, earlier: Manifest) -> bool:
        """For a pack of the very build that the prefix has."""
        names = settings_among(pack.files)
        other = [name for name in names if content_id(self.prefix.path / name) != pack.files[name]]
        taken = {name for name, record in earlier.settings.items() if record.given}
        if not self.options.replace and (left := pack.edited().intersection(other) - taken):
            text = f"the pack's own lines in {', '.join(some_of(left))} are left out"
            self.reporter.warn(text, "add --replace to take them; your own edits stay")
        return self.options.replace and bool(other)

    def _reuse_or_build(self, found: BuildChoices) -> Build:
        spec, cache, cached = found.spec, found.cache, not self.options.no_cache
        with ExitStack() as turn:
            if cached:
                turn.enter_context(build_cache.turn_to_build(cache, spec.key, self.reporter))
                for pack in build_cache.usable_packs(
                    cache, spec, self.env, self.reporter, relocatable=self.options.relocatable
                ):
                    try:
                        self._reuse(pack)
                    except OmpibuildError as error:
                        why = [error.message, *error.evidence[:1]]
                        self.reporter.warn(f"not using a cached build: {'; '.join(why)}")
                    else:
                        self.from_cache = True
                        return replace(pack.build, stock=spec.stock)

            def on_patched(patched: BuildSpec) -> None:
                self._as_built(found, patched.describe())

            spec = build_stage(spec, self.env, self.run_log, on_patched)
            self._check_stage(spec.describe())
            if cached:
                self._store(found.with_spec(builtin=spec.builtin))
        return spec.describe()

    def _reuse(self, pack: Pack) -> None:
        with self.run_log.step(log_heading("reuse")) as log:
            log.write(f"{pack.path}\n  built for {pack.sites.built_for}\n")
            log.write(f"  moves to {self.prefix.path}\n")
            stage_pack(pack, self.work, self.prefix.path)
        if self.options.from_pack:
            self.packed = take_edits(pack, self.root, self.prefix.path)
        elif not self.options.html_docs:
            remove_html_docs(self.root)  # earlier releases cached them
        self._check_stage(pack.build)

    def _store(self, found: BuildChoices) -> None:
        with self.run_log.step(log_heading("cache")) as log:
            try:
                log.write(f"{build_cache.store(found.cache, found.spec, self.root)}\n")
            except OSError as error:
                self.reporter.warn(
                    f"the build could not be kept in {found.cache}: {error.strerror}",
                    "move the cache with --cache-dir DIR, or add --no-cache",
                )

    def _check_stage(self, build: Build) -> None:
        # Putting lost files back is no reason to undo what tune chose.
        repairing = self.earlier and not self.options.replace
        write_defaults(self.root, build, installed_profile(self.prefix.path) if repairing else None)
        with self.run_log.step(log_heading("stage")) as log:
            # Where an install is at stake, a program runs before that one is touched at all.
            checks = check_stage(
                self.work / "stage", self.prefix.path, self.env, log, run_program=bool(self.earlier)
            )
            if failed := [check for check in checks if check.status == "fail"]:
                raise OmpibuildError(
                    f"the new build failed its checks, so {self.prefix.path} was left as it was",
                    evidence=[*(check.detail for check in failed), f"log: {log.path}"],
                    fix=failed[0].fix,
                )

    def _place_and_verify(self, build: Build) -> VerifyReport | None:
        add_fortran_notices(self.root, self.prefix.path, self.earlier.files if self.earlier else {})
        settings = stage_settings(
            self.root, self.options, build, self.earlier, self.packed, self.reporter
        )
        change = plan_placing(
            self.root,
            self.prefix.path,
            build,
            self.earlier,
            settings,
            replace=self.options.replace,
            pack=str(self.options.from_pack or ""),
        )
        saved = [each["name"] for each in change["entries"] if each["save"] and not each["edit"]]
        protecting = any(entry["existed"] for entry in change["entries"])
        with self.prefix.swapping():
            with self.run_log.step(log_heading("place")) as log:
                self.prefix.change("apply", change)
                written = sum(bool(entry["new"]) for entry in change["entries"])
                log.write(f"{written} files written in {self.prefix.path}\n")
                log.write("".join(f"set aside: {name}\n" for name in saved))
            report = self._verify(protecting=True) if protecting else None
            # Putting lost files back is right even where the GPU then fails.
            worse = report and report.exit_code == 1 and self.options.replace
            if report and (worse or not report.host_checks_passed):
                raise self._rolled_back(report, settings.edited)
        if settings.edited:
            self.reporter.note(f"kept your own lines in {', '.join(some_of(settings.edited))}")
        if saved:
            kept = self.prefix.path / change["saved_in"]
            self.reporter.note(f"replaced {', '.join(some_of(saved))}; the old ones are in {kept}")
        if protecting:
            return report
        self._remember()
        return self._verify(protecting=False)

    def _rolled_back(self, report: VerifyReport, edited: set[str]) -> OmpibuildError:
        failed = [check for check in report.checks if check.status == "fail"]
        fixes = [check.fix for check in failed[:1]]
        if report.host_checks_passed:
            fixes.append(
                "if the fault is the machine's, --no-verify takes the new one all the same"
            )
        if edited:
            fixes.append(f"your own lines in {', '.join(some_of(edited))} may be the cause")
        if self.from_cache:
            fixes.append(f"it came from the cache: {_BUILD_ANEW}")
        return OmpibuildError(
            f"the new install failed its checks, so {self.prefix.path} is back as it was",
            evidence=[*(c.detail for c in failed), f"log: {self.run_log.folder / 'verify.out'}"],
            fix="; ".join(filter(None, fixes)),
        )

    def _verify(self, *, protecting: bool) -> VerifyReport | None:
        # Two things need the host checks even with --no-verify: dropping what was replaced,
        # and an external PMIx, which may hide the CUDA plug-ins without a word.
        if self.options.no_verify and not protecting and "pmix" not in self.options.dependencies:
            return None
        options = VerifyOptions(self.prefix.path, host_only=self.options.no_verify, installing=True)
        return verify_as_step(options, self.env, self.run_log)

    def _remember(self) -> None:
        try:
            installs.remember(self.prefix.path, self.env)
        except OSError as error:
            self.reporter.warn(
                f"cannot add this install to your list of them: {error.strerror}",
                f"name it with --prefix {self.prefix.path} in other commands",
            )
