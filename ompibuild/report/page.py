"""One run as one self-contained HTML page."""

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ompibuild.diagnose.findings import UNKNOWN, Finding
from ompibuild.diagnose.matcher import explain_path
from ompibuild.errors import EXIT_INTERRUPTED, EXIT_UNPROVEN
from ompibuild.records.call_result import call_grid
from ompibuild.records.check import Check
from ompibuild.records.link_result import LINK_HEADINGS, LinkResult, link_cells
from ompibuild.records.run_record import BuildRecord, RankRecord, RunRecord, StepRecord, read_run
from ompibuild.report.heat_map import heat_maps
from ompibuild.report.logs import MAX_LOGS, read_logs
from ompibuild.report.plot import bandwidth_svg
from ompibuild.report.watch_page import watch_html
from ompibuild.schedulers.request import OUTPUT_FILE as JOB_OUTPUT
from ompibuild.support.files import atomic_writer, claim_output
from ompibuild.support.templating import render
from ompibuild.support.units import rounded_size
from ompibuild.watch.summary import find_summary

_MARKER = b'<meta name="generator" content="ompibuild report">'
_MOST_FINDINGS, _MOST_LINKS = 5, 50


@dataclass(frozen=True)
class Banner:
    """The verdict at the top of the page. `tone` is pass, warn or fail."""

    tone: str
    word: str
    sentence: str


def write_report(folder: Path, output: Path, env: Mapping[str, str] = os.environ) -> None:
    watched = find_summary(folder, env)
    page = watch_html(watched) if watched else report_html(folder)
    claim_output(output, _MARKER)
    with atomic_writer(output) as file:
        file.write(page.encode(errors="replace"))


def report_html(folder: Path) -> str:
    folder, record = read_run(folder)
    folder = folder.resolve()
    checks = record.verify.checks + record.bench.checks + record.tune.checks
    verdict = _banner(record, checks)
    suspects = _suspect_logs(record) if verdict.tone == "fail" else []
    logs = read_logs(folder, (step.log for step in record.steps), suspects)
    readable = [folder / log.name for log in logs if log.name in suspects and not log.problem]
    # Checks come with their causes, and their log also holds probes that may fail harmlessly.
    findings = [] if checks and not record.error.message else _findings(readable)
    return render(
        __file__,
        "report.html.j2",
        run=record,
        folder_name=folder.name,
        prefix=record.prefix or record.verify.prefix or record.bench.prefix,
        verdict=verdict,
        findings=findings,
        timeline=_timeline(record, {log.name: number for number, log in enumerate(logs)}),
        toolkit=_toolkit_facts(record.build.toolkit),
        ranks=_gpu_facts(record.verify.ranks or record.bench.ranks),
        build=_build_facts(record.build),
        checks=checks,
        calls=call_grid(record.verify.calls),
        heat_maps=heat_maps(record.verify.link_matrix) if record.verify.link_matrix else [],
        link_headings=LINK_HEADINGS,
        bad_links=_bad_links(record.verify.links),
        most_links=_MOST_LINKS,
        plots=_plots(record),
        logs=logs,
        most_logs=MAX_LOGS,
        rounded_size=rounded_size,
        duration_text=_duration_text,
    )


def _banner(record: RunRecord, checks: Sequence[Check]) -> Banner:
    proof = record.verify.verdict
    if record.exit_code == EXIT_INTERRUPTED:
        return Banner("warn", "Interrupted", "The run was stopped before its end. Repeat it.")
    if record.error.message:
        return Banner("fail", "Failed", record.error.message)
    if failed := [check.id for check in checks if check.status == "fail"]:
        return Banner("fail", "Failed", f"These checks failed: {', '.join(failed)}.")
    if proof == "fail" or record.exit_code not in (None, 0, EXIT_UNPROVEN):
        summary = record.verify.summary or f"ompibuild {record.command} ended in failure."
        return Banner("fail", "Failed", summary)
    if record.seconds is None:
        sentence = "The run had not ended when this page was made: it is running, or was killed."
        return Banner("warn", "Not finished", sentence)
    if proof == "pass":
        summary = record.verify.summary or "GPU buffers moved, and every byte was right"
        return Banner("pass", "Passed", f"{summary[0].upper()}{summary[1:]}.")
    if record.tune.summary:
        return Banner("pass", "Tuned", record.tune.summary)
    if curves := (record.bench.latency or record.bench.bandwidth) + record.bench.collectives:
        buffers = ", ".join(series["label"] for series in curves)
        return Banner("pass", "Measured", f"The data arrived intact for: {buffers}.")
    sentence = "Nothing failed, but no GPU transfer was tried. Run ompibuild verify on a GPU node."
    return Banner("warn", "Unproven", sentence)


def _suspect_logs(record: RunRecord) -> list[str]:
    """The logs of the steps that failed, else the last: configure can exit 0 without CUDA."""
    steps = record.steps
    suspects = [step for step in steps if step.exit_status] or steps[-1:]
    return [*(step.log for step in suspects), JOB_OUTPUT]


def _findings(logs: list[Path]) -> list[Finding]:
    # The last failure ended the run; an earlier one may have had a fallback.
    found = [finding for log in reversed(logs) for finding in explain_path(log)]
    known = [finding for finding in found if finding.id != UNKNOWN]
    return (known or found)[:_MOST_FINDINGS]


def _timeline(record: RunRecord, log_numbers: dict[str, int]) -> list[dict[str, Any]]:
    total = max([record.seconds or 0, 0.01, *(step.start + step.seconds for step in record.steps)])
    return [
        {
            **asdict(step),
            "ending": _ending(step),
            "left": round(100 * step.start / total, 2),
            "width": round(100 * step.seconds / total, 2),
            "log_number": log_numbers.get(step.log),
        }
        for step in record.steps
    ]


def _ending(step: StepRecord) -> tuple[str, str]:
    """A step's tone, and the word for it."""
    status = step.exit_status
    if status == EXIT_INTERRUPTED:
        return "warn", "stopped"
    if status == EXIT_UNPROVEN and step.log == "verify.out":
        return "warn", "unproven"
    return ("fail", f"exit {status}") if status else ("pass", "done")


def _toolkit_facts(toolkit: dict[str, str]) -> dict[str, str]:
    names = {"root": "Toolkit", "version": "Version", "reason": "Why", "stub": "Link stub"}
    return {name: toolkit[key] for key, name in names.items() if toolkit.get(key)}


def _gpu_facts(ranks: Sequence[RankRecord]) -> dict[str, str]:
    """By host, its GPUs and its driver."""
    by_host: dict[str, dict[str, None]] = {}
    for rank in (rank for rank in ranks if rank.driver or rank.driver_cuda):
        facts = [rank.gpu, rank.driver and f"driver {rank.driver}"]
        facts += [rank.driver_cuda and f"CUDA up to {rank.driver_cuda}"]
        by_host.setdefault(rank.host, {})[", ".join(filter(None, facts))] = None
    return {host: "; ".join(gpus) for host, gpus in by_host.items()}


def _build_facts(build: BuildRecord) -> dict[str, str]:
    facts = {
        "Open MPI": build.version,
        "Source": build.source.get("origin", "") or build.source.get("name", ""),
        "SHA-256": build.source.get("sha256", ""),
        **build.compilers,
        "UCX": build.ucx,
        "UCC": build.dependencies.get("ucc", ""),
        "libfabric": build.dependencies.get("ofi", ""),
        "PMIx": build.pmix,
        "Modules": " ".join(build.modules),
        "configure": shlex.join(build.configure_args),
    }
    return {name: text for name, text in facts.items() if text}


def _bad_links(links: Sequence[LinkResult]) -> list[tuple[str, ...]]:
    """The broken come first, then the slowest."""
    bad = [link for link in links if link.status not in ("right", "skip")]
    bad.sort(key=lambda link: link.bytes_per_second or 0)
    return [link_cells(link) for link in bad[:_MOST_LINKS]]


def _plots(record: RunRecord) -> list[tuple[str, str]]:
    ping_pong = "Ping-pong: the message's size divided by half the round trip."
    drawn = [
        (ping_pong, record.verify.bandwidth),
        ("Many messages in flight one way, as in osu_bw.", record.bench.bandwidth),
        (ping_pong, record.bench.latency),
        ("Collectives: a rank's bytes divided by the call's time.", record.bench.collectives),
    ]
    return [(caption, svg) for caption, series in drawn if (svg := bandwidth_svg(series))]


def _duration_text(seconds: float) -> str:
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest:02d} s"
