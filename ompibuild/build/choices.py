"""Look at the machine and the options, and settle what will be built. Changes nothing."""

import os
import platform
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ompibuild.build.build_cache import packs_of
from ompibuild.build.builtin_patches import BuiltinPatches
from ompibuild.build.dependencies import FLAGS
from ompibuild.build.dependencies.defaults import completed_flags
from ompibuild.build.dependency import Choosing
from ompibuild.build.environment import assigned_in, build_environment, build_variables
from ompibuild.build.options import InstallOptions, require_buildable
from ompibuild.build.schedulers import SchedulerChoice, choose_schedulers
from ompibuild.build.shadowing import is_loader_folder, shadow_checks
from ompibuild.build.source_phase import source_checks, why_autogen
from ompibuild.build.spec import BuildSpec
from ompibuild.build.workspace import work_folder
from ompibuild.errors import MissingError, UsageError
from ompibuild.machine.compilers import Compilers, find_compilers, has_header
from ompibuild.machine.cupy_wheel import cuda_major
from ompibuild.machine.modules import loaded_modules
from ompibuild.machine.preflight import LACKS, install_checks
from ompibuild.machine.resources import build_jobs
from ompibuild.machine.storage import NEEDED_MIB
from ompibuild.machine.toolkits import Toolkit, choose_toolkit, toolkit_at
from ompibuild.openmpi.known_bad import wrong_data_checks
from ompibuild.openmpi.patch_table import patches_for
from ompibuild.prefix.needs import cpu_features, this_libc
from ompibuild.records.check import Check
from ompibuild.records.manifest import Build, read_manifest
from ompibuild.source import releases
from ompibuild.source.cuda_wheel import wheel_root
from ompibuild.source.folder import inspect_folder
from ompibuild.source.patches import read_patches
from ompibuild.source.request import SourceRequest, checked
from ompibuild.source.resolve import expected
from ompibuild.support.files import fingerprint, sha256_of, size_of
from ompibuild.support.folders import cache_dir
from ompibuild.support.versions import within

_LACKS = LACKS | {"ucx-build", "source-tools"}

_PREBUILT_MIB = {"build folder": 400, "cache": 120, "prefix": 100}


@dataclass(frozen=True)
class BuildChoices:
    """The spec and what led to it. `wheel_major` is set if cuda.h comes from NVIDIA's wheel."""

    options: InstallOptions
    env: Mapping[str, str]
    cache: Path
    compilers: Compilers
    spec: BuildSpec
    wheel_major: int | None
    schedulers: SchedulerChoice
    warnings: Sequence[Check] = ()

    def with_dependencies(self, no_prebuilt: str = "") -> "BuildChoices":
        """Choose them, and our patches, for the release. `no_prebuilt` is why a download failed."""
        options, installed = self.options, _installed(self.options)
        flags = completed_flags(options, installed, self.env)
        release = self.spec.source.version
        choosing = Choosing(flags, options.source, release, self.cache, self.env, no_prebuilt)
        for flag in FLAGS:
            if dependency := flag.choose(choosing):
                choosing.chosen[flag.name] = dependency
        unpatched = _stays_unpatched(options, installed)
        spec = replace(
            self.spec,
            dependencies=tuple(choosing.chosen.values()),
            hiding=self._hiding(),
            builtin=BuiltinPatches() if unpatched else BuiltinPatches.of_release(release),
            stock=unpatched and bool(options.stock or (installed and installed.stock)),
        )
        return replace(self, spec=spec, warnings=choosing.warnings)

    def _hiding(self) -> tuple[str, ...]:
        return tuple(
            row["argument"]
            for row in self.spec.series.misled_by
            if within(self.spec.source.version, row["releases"])
            and not any(re.match(row["unless"], word) for word in self.spec.extra_args)
            and has_header(row["header"], self.env)
        )

    def with_spec(self, **changes: Any) -> "BuildChoices":
        return replace(self, spec=replace(self.spec, **changes))

    def with_headers(self) -> "BuildChoices":
        """These choices once NVIDIA's wheel is here."""
        toolkit = toolkit_at(self.spec.toolkit.root, self.spec.toolkit.reason)
        return self.with_spec(toolkit=toolkit, header_sha256=_header_sha256(toolkit))

    def lines(self) -> list[str]:
        spec, toolkit = self.spec, self.spec.toolkit
        stub = toolkit.stub_dir or "none in the toolkit, so one is compiled from cuda.h"
        lines = [f"CUDA {toolkit.version} in {toolkit.root}: {toolkit.reason}"]
        lines.append(f"libcuda.so stub: {stub}")
        lines += [dependency.choice for dependency in spec.dependencies if dependency.choice]
        lines += self.schedulers.lines
        lines += [f"patch {patch.name}: SHA-256 {patch.sha256}" for patch in spec.patches]
        if tried := spec.builtin.tried:
            lines.append(f"{len(tried)} patches of ompibuild's own; --stock leaves them out")
        if reason := why_autogen(spec):
            lines.append(f"{reason}, so autogen.pl runs first")
        if not self.compilers.fortran:
            lines.append("no Fortran compiler, so no Fortran bindings")
        return lines

    def checks(self) -> list[Check]:
        spec = self.spec
        under_ucx = any(each.name == "ucx" and each.in_use for each in spec.dependencies)
        # Where one of these is not in the install, its end says so, and how to get it.
        mended = [] if spec.stock else [each.name for each in patches_for(spec.source.version)]
        return [
            *install_checks(
                version=spec.source.version,
                compilers=self.compilers,
                toolkit=spec.toolkit,
                prefix=spec.prefix,
                build_dir=spec.work,
                cache=self.cache,
                configure_args=spec.extra_args,
                env=self.env,
                needed_mib=self._space_needed(),
            ),
            *(check for each in spec.dependencies for check in each.checks(spec, self.env)),
            *source_checks(spec, self.env),
            *self._unpinned(),
            *self.warnings,
            *self.schedulers.warnings,
            *wrong_data_checks(spec.source.version, under_ucx=under_ucx, patches=mended),
            *shadow_checks(spec.prefix, self.env),
        ]

    def _unpinned(self) -> Iterator[Check]:
        pins = self.options.pins
        for source in self.spec.archives[1:]:
            if pins and source.sha256 and source.sha256 not in pins:
                detail = f"this build would take {source.name}, and the recipe pins other files"
                yield Check(
                    "recipe", "fail", detail, "to take it, add --ucx prebuilt or --ucx build"
                )

    def _space_needed(self) -> dict[str, int]:
        """Less what earlier runs have already written."""
        sources = (source for each in self.spec.dependencies for source in each.sources)
        prebuilt = any(source.name.endswith(".conda") for source in sources)
        needed = {role: mib + prebuilt * _PREBUILT_MIB[role] for role, mib in NEEDED_MIB.items()}
        if packs_of(self.cache, self.spec.key) and not self.options.no_cache:
            return needed | {"build folder": needed["prefix"], "cache": 0}
        work = self.spec.work
        written = size_of(work) >> 20 if os.access(work, os.R_OK) else 0
        return needed | {"build folder": max(needed["build folder"] - written, 0)}


def choose_build(options: InstallOptions, env: Mapping[str, str]) -> BuildChoices:
    installed = _installed(options)
    options = replace(options, source=source_to_keep(options, installed))
    cache = options.cache_dir or cache_dir(env)
    work = work_folder(options.prefix, options.build_dir, env)
    require_buildable(work, "build folder", "--build-dir")
    require_buildable(work.resolve(), "build folder", "--build-dir")
    patches = read_patches(options.patch)
    if folder := options.source.source_dir:
        source, outdated = inspect_folder(folder, checked(options.source).sha256)
    else:
        source, outdated = expected(options.source, cache, env), ""
    toolkit, wheel_major = _toolkit(options, cache, env)
    # NAME=VALUE after -- outranks the environment, for the compilers as for configure.
    effective = build_environment(env) | assigned_in(options.configure_args)
    compilers = find_compilers(effective)
    variables = build_variables(effective)
    schedulers = choose_schedulers(options, installed, effective)
    spec = BuildSpec(
        prefix=options.prefix,
        work=work,
        source=source,
        toolkit=toolkit,
        compilers=_identities(compilers, [*variables.values()]),
        fortran=bool(compilers.fortran and compilers.fortran.works),
        variables=variables,
        architecture=platform.machine(),
        libc=this_libc(),
        jobs=options.jobs or build_jobs(env),
        header_sha256=_header_sha256(toolkit),
        modules=tuple(loaded_modules(env)),
        extra_args=options.configure_args,
        scheduler_args=schedulers.configure_args,
        on_loader_path=is_loader_folder(options.prefix / "lib"),
        html_docs=options.html_docs,
        plain_make=options.plain_make,
        patches=patches,
        outdated=outdated,
    )
    found = BuildChoices(options, effective, cache, compilers, spec, wheel_major, schedulers)
    return found.with_dependencies()


def _installed(options: InstallOptions) -> Build | None:
    manifest = read_manifest(options.prefix)
    return manifest.build if manifest else None


def source_to_keep(options: InstallOptions, installed: Build | None) -> SourceRequest:
    """Where no release is named, the prefix's own if a default once chose it, until --replace."""
    request = options.source
    named = (request.version, request.tarball, request.source_dir, request.sha256)
    if not installed or options.replace or any(each is not None for each in named):
        return request
    release = releases.with_hash(installed.source.get("sha256"))
    if not release or not releases.was_default(release):
        return request
    ruled_out = request.source == ("upstream" if release.debian else "debian")
    return request if ruled_out else replace(request, sha256=release.sha256)


def _stays_unpatched(options: InstallOptions, installed: Build | None) -> bool:
    """A repeated install keeps the patches that the prefix has, until --replace."""
    if options.stock is not None:
        return options.stock
    return bool(installed and not options.replace and not installed.stock_key)


def require_passed(checks: list[Check]) -> None:
    """Raise one error that holds every failed check."""
    failed = [check for check in checks if check.status == "fail"]
    kind = MissingError if any(check.id in _LACKS for check in failed) else UsageError
    if len(failed) == 1:
        raise kind(failed[0].detail, fix=failed[0].fix)
    if failed:
        raise kind(
            f"{len(failed)} problems stand in the way of this build",
            evidence=[line for check in failed for line in (check.detail, f"  fix: {check.fix}")],
        )


def _header_sha256(toolkit: Toolkit) -> str:
    header = toolkit.include / "cuda.h"
    return sha256_of(header) if header.is_file() else ""


def _identities(compilers: Compilers, flags: list[str]) -> dict[str, str]:
    found = {"CC": compilers.c, "CXX": compilers.cxx, "FC": compilers.fortran}
    features = cpu_features(flags)
    tuning = f", tuned to processor {fingerprint(features)}" if features else ""
    return {
        name: f"{compiler.command} ({compiler.family} {compiler.version}{tuning})"
        for name, compiler in found.items()
        if compiler and compiler.works
    }


def _toolkit(
    options: InstallOptions, cache: Path, env: Mapping[str, str]
) -> tuple[Toolkit, int | None]:
    if not isinstance(options.cuda, str) and (
        toolkit := choose_toolkit(options.cuda, options.cuda_libdir, env)
    ):
        require_buildable(toolkit.root, "CUDA toolkit", "--cuda")
        require_buildable(toolkit.stub_dir or toolkit.root, "CUDA stub", "--cuda-libdir")
        return toolkit, None
    if options.cuda_libdir:
        raise UsageError(
            "--cuda-libdir belongs to a toolkit, and this build takes cuda.h from NVIDIA's wheel",
            fix="name the toolkit with --cuda DIR, or leave out --cuda-libdir",
        )
    major = cuda_major(env)
    root = wheel_root(cache, major)
    require_buildable(root, "cache, where cuda.h goes,", "--cache-dir")
    why = "as --cuda wheel asks" if options.cuda else "since no toolkit was found"
    reason = f"headers from NVIDIA's runtime wheel, {why}"
    return Toolkit(root, root / "include", None, str(major), reason), major
