"""The use case tune: measure here or in a batch job, then write the winner into the prefix."""

from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ompibuild.errors import UsageError
from ompibuild.events import Reporter
from ompibuild.launch.options import LaunchOptions, require_rank_count
from ompibuild.launch.place import Place
from ompibuild.launch.session import Session
from ompibuild.openmpi.profiles import Profile, all_profiles, profiles_for
from ompibuild.prefix.access import Prefix
from ompibuild.prefix.reinstall import reinstall_command
from ompibuild.prefix.rewrite import rewrite_files
from ompibuild.prefix.settings import (
    machine_profile,
    removed_settings,
    users_settings,
    with_profile,
)
from ompibuild.prefix.unfinished import require_finished, unfinished_install
from ompibuild.probing.calls.launches import planned_calls
from ompibuild.probing.probes import DEVICES
from ompibuild.records.check import Check
from ompibuild.records.manifest import Build, Manifest, read_manifest
from ompibuild.records.runlog import RunLog, log_folder
from ompibuild.support.process import Command
from ompibuild.tuning.cases import cells_by_ranks, patient
from ompibuild.tuning.result import PRESENT, TuneResult, best_trial
from ompibuild.tuning.trials import candidates, run_trials

# Nine trials that all hang still end within three minutes.
TIMEOUT_SECONDS = 18.0
_HOME_FILES = (".openmpi/mca-params.conf", "ucc.conf")


@dataclass(frozen=True)
class TuneOptions:
    prefix: Path
    launch: LaunchOptions
    reset: bool = False
    measure_only: bool = False
    sudo: bool = False
    log_dir: Path | None = None
    dry_run: bool = False


def tune(options: TuneOptions, env: Mapping[str, str], reporter: Reporter) -> TuneResult:
    require_rank_count(options.launch.ranks or 2)
    prefix = Prefix(options.prefix, env, options.sudo)
    writes = not (options.dry_run or options.measure_only)
    if writes and unfinished_install(prefix.path):
        with prefix.exclusive(reporter):  # This undoes it, which may bring another build back.
            pass
    require_finished(prefix.path)
    build = _manifest(prefix.path).build
    if len(profiles_for(build.dependencies)) == 1:
        summary = (
            "This install has no UCX, so there is nothing to choose between. "
            f"To get it: {reinstall_command(prefix.path, build, with_ucx=True)}"
        )
        return TuneResult(str(prefix.path), best=PRESENT, summary=summary)
    with prefix.exclusive(reporter) if writes else nullcontext():
        if options.reset:
            return _reset(prefix, build, writes=writes)
        # Compute nodes may see the prefix read-only, so a job only measures.
        place = Place(["tune", "--measure-only"], prefix.path, options.launch, env)
        logs = log_folder(options.log_dir, env)
        if options.dry_run:
            return TuneResult(str(prefix.path), **place.dry_run(logs, partial(_commands, build)))
        with RunLog(logs, "tune", reporter) as run_log:
            run_log.record(prefix=prefix.path)
            result = _measure(place, build, env, run_log)
            if writes and result.best not in (None, PRESENT):
                profile = next(p for p in profiles_for(build.dependencies) if p.name == result.best)
                result.written = _write(prefix, profile)
            run_log.record(tune=result.to_json(), exit_code=result.exit_code)
    return replace(result, log=run_log.folder)


def _manifest(prefix: Path) -> Manifest:
    if manifest := read_manifest(prefix):
        return manifest
    raise UsageError(
        f"ompibuild did not install {prefix}, and tune changes only its own installs",
        fix="name one that `ompibuild list` shows; `ompibuild bench` measures any Open MPI",
    )


def _write(prefix: Prefix, profile: Profile) -> list[str]:
    manifest = _manifest(prefix.path)
    texts = with_profile(prefix.path, manifest.build, profile)
    rewrite_files(prefix, manifest, texts)
    return list(texts)


def _reset(prefix: Prefix, build: Build, *, writes: bool) -> TuneResult:
    profile = machine_profile(build)
    summary = f"The default profile is {profile.name}: {profile.title}."
    written = _write(prefix, profile) if writes else []
    defaults = profile.demands()
    checks = [
        Check(
            "own-setting",
            "warn",
            f"your own {name} = {value} in {file} stays",
            f"to get the default, make that line `{name} = {defaults[name]}`",
        )
        for name, (value, file) in users_settings(prefix.path, build).items()
        if defaults.get(name, value) != value
    ]
    wanted = profile.mca | profile.ucc
    for name, file in removed_settings(prefix.path, build).items():
        if name in wanted:
            fix = f"to get it back, write `{name} = {wanted[name]}` there"
            checks.append(
                Check("own-setting", "warn", f"your removal of {name} in {file} stays", fix)
            )
    return TuneResult(str(prefix.path), 0, [], profile.name, written, summary, checks)


def _commands(build: Build, session: Session) -> Iterator[Command]:
    launch = session.launch
    possible = (each for each in candidates(launch.prefix, build) if not each.held_back_by)
    probes = [DEVICES, *(probe for each in possible for probe in each.probes(launch.ranks))]
    yield from map(session.command_of, probes)
    # These run for the files as they stand, and again with the variables of a profile that wins.
    for ranks, cells in cells_by_ranks(launch):
        yield from planned_calls(replace(session, launch=patient(launch)), cells, ranks)


def _measure(place: Place, build: Build, env: Mapping[str, str], run_log: RunLog) -> TuneResult:
    if not (launch := place.launch):
        return place.run_job(run_log, TuneResult)
    tuned = {name for profile in all_profiles().values() for name in profile.variables()}
    result = TuneResult(str(launch.prefix), checks=list(_outranking(tuned, env)))
    # What a shell happens to export says nothing about the prefix's files.
    env = {name: value for name, value in env.items() if name not in tuned}
    result.trials = run_trials(candidates(launch.prefix, build), launch, env, run_log)
    present, *others = result.trials
    if not (best := best_trial(present, others)):
        summary = "No profile was right, so nothing changes. `ompibuild verify` looks deeper."
        return replace(result, exit_code=1, summary=summary)
    if best is present:
        summary = "The present settings stay: no profile is faster by more than the noise."
        return replace(result, best=PRESENT, summary=summary)
    why = "the present settings failed"
    if present.status == "right":
        why = f"it is {min(present.scores) / max(best.scores):.1f} times as fast"
    drops_ucc = "ucc" in build.dependencies and not all_profiles()[best.profile].ucc
    if drops_ucc and not build.builtin_patches:
        detail = "without UCC, MPI_Iallreduce and MPI_Ireduce crash on GPU buffers"
        result.checks.append(
            Check("ucc", "warn", detail, "if you use them: ompibuild tune --reset")
        )
    return replace(result, best=best.profile, summary=f"The best is {best.profile}: {why}.")


def _outranking(tuned: set[str], env: Mapping[str, str]) -> Iterator[Check]:
    """What wins over the prefix's files in the user's own jobs."""
    for name in sorted(tuned.intersection(env)):
        detail = f"{name} is set here, and wins over the prefix's files; tune measured without it"
        yield Check("own-setting", "warn", detail, f"unset {name}")
    for file in (Path(env.get("HOME", "/"), name) for name in _HOME_FILES):
        if file.is_file():
            detail = f"{file} wins over the prefix's files"
            yield Check(
                "own-setting", "warn", detail, "take the pml, UCX and UCC settings out of it"
            )
