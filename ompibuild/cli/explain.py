"""ompibuild explain: name the cause and the fix, from anyone's log."""

import argparse
import os
import re
import shutil
import sys
import textwrap
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from ompibuild.cli.arguments import add, add_json
from ompibuild.cli.context import Context
from ompibuild.cli.watch_screen import print_watch
from ompibuild.diagnose.findings import CUT_OFF, UNDECIDED, UNKNOWN, Finding, LikelyCause
from ompibuild.diagnose.lookup import describe, nearest_ids
from ompibuild.diagnose.matcher import explain_path, explain_stream
from ompibuild.diagnose.text.lines import printable
from ompibuild.errors import UsageError
from ompibuild.records.watch_summary import WatchSummary
from ompibuild.support.values import path
from ompibuild.watch.summary import find_summary

STDIN = "-"
_LABELS = {"cause": "also", "symptom": "also", "warning": "warning", "consequence": "follows"}
_WIDEST = 100
_ID = re.compile(r"[a-z0-9]+(?:-[a-z0-9]+)*")
_WHAT_NEXT = {
    "if it failed": "Give the whole log, with both streams: `COMMAND 2>&1 | tee log`.",
    "if it hung": "Run it again with `ompibuild run --watch`, and press Ctrl-C when it hangs.",
    "if it is wrong or slow": "Run it with `ompibuild run --watch`, which names the line at fault.",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    text = (
        "a log (plain, gzip, xz, bzip2 or zstd), a folder of logs or of a watched job, "
        "- for standard input, or the id of a known failure"
    )
    add(parser, "log LOG|DIR|-", text, lambda text: text if _is_word(text) else path(text))
    add_json(parser)


def _is_word(text: str) -> bool:
    """A file of that name comes before an id."""
    return text == STDIN or (bool(_ID.fullmatch(text)) and not os.path.lexists(text))


def run(args: argparse.Namespace, context: Context) -> int:
    if isinstance(args.log, Path):
        if watched := find_summary(args.log, context.env):
            return _explain_watched(watched, args.log, context, as_json=args.json)
        findings = explain_path(args.log, context.reporter)
    elif args.log != STDIN:
        return _show_entry(args.log, context, as_json=args.json)
    elif sys.stdin is None:
        raise UsageError("standard input is closed", fix="pipe a log in, or name its file")
    else:
        findings = explain_stream(sys.stdin.buffer, reporter=context.reporter)
    if args.json:
        context.print_json({"findings": [finding.to_json() for finding in findings]})
        return 0
    blocks = _blocks(findings)
    if all(finding.kind == "warning" and finding.id != CUT_OFF for finding in findings):
        steps = (_paragraph(label, text) for label, text in _WHAT_NEXT.items())
        blocks.append("\n".join(["found no failure", *steps]))
    print("\n\n".join(blocks))
    return 0


def _explain_watched(
    watched: WatchSummary, folder: Path, context: Context, *, as_json: bool
) -> int:
    """The job's own output may lie beside its records."""
    findings: list[Finding] = []
    with suppress(UsageError):
        findings = explain_path(folder) if folder.is_dir() else []
    if as_json:
        document = watched.to_json()
        in_logs = (finding.to_json() for finding in findings)
        context.print_json({**document, "findings": [*document["findings"], *in_logs]})
        return 0
    print_watch(watched, sys.stdout)
    for block in _blocks(findings):
        print(f"\n{block}")
    return 0


def _blocks(findings: list[Finding]) -> list[str]:
    # Beside a cause, guesses at why its symptoms came would only mislead.
    has_cause = bool(findings) and findings[0].kind == "cause"
    terse = ("consequence", "symptom") if has_cause else ("consequence",)
    return [_block(f, terse, is_first=not at) for at, f in enumerate(findings)]


def _show_entry(identifier: str, context: Context, *, as_json: bool) -> int:
    entry = describe(identifier)
    if not entry:
        near = " or ".join(nearest_ids(identifier))
        raise UsageError(
            f"{identifier} is neither a file here nor an id of the catalogue",
            fix=f"did you mean {near}?" if near else "name a log, a folder of logs, or -",
        )
    if as_json:
        context.print_json({"findings": [], "entry": asdict(entry)})
        return 0
    lines = [f"{'harmless' if entry.harmless else entry.kind}: {entry.id}"]
    lines += [f"    | {line}" for line in entry.example.splitlines()]
    lines.append(
        _paragraph("cause", entry.cause + " Likely causes, in order:" * bool(entry.likely))
    )
    lines += _numbered(entry.likely) or [_paragraph("fix", entry.fix)]
    print("\n".join([*lines, _paragraph("source", entry.source)]))
    return 0


def _label(finding: Finding, *, is_first: bool) -> str:
    if finding.harmless:
        return "harmless"
    if not is_first or finding.kind == "warning":
        return _LABELS.get(finding.kind, "also")
    if finding.id == UNKNOWN:
        return "first error"
    return "root cause" if finding.certain else "likely cause"


def _block(finding: Finding, terse: tuple[str, ...], *, is_first: bool) -> str:
    is_terse = finding.kind in terse and not is_first
    doubt = "" if finding.certain or is_terse or finding.id == UNKNOWN else " (not certain)"
    lines = [f"{_label(finding, is_first=is_first)}: {finding.id}{doubt}"]
    lines.append(f"  {_place(finding)}  {finding.evidence}")
    lines += [f"    | {line}" for line in finding.context]
    if is_terse:
        return "\n".join(lines)
    lines.append(_paragraph("cause", "".join(finding.cause.partition(UNDECIDED)[:2])))
    return "\n".join(lines + (_numbered(finding.likely) or [_paragraph("fix", finding.fix)]))


def _numbered(likely: tuple[LikelyCause, ...]) -> list[str]:
    lines = []
    for number, one in enumerate(likely, 1):
        lines.append(_paragraph(f"({number})", f"{one.cause}.", after=""))
        lines += [_paragraph("    check", one.check), _paragraph("    fix", one.fix)]
    return lines


def _place(finding: Finding) -> str:
    if not finding.file:
        return f"line {finding.line}"
    file = Path(finding.file)
    with suppress(OSError, ValueError):
        file = file.relative_to(Path.cwd())
    return f"{printable(bytes(file))}:{finding.line}"


def _paragraph(label: str, text: str, after: str = ":") -> str:
    # Only a terminal wraps, so that grep finds whole sentences.
    if not sys.stdout.isatty():
        return f"  {label}{after} {text}"
    return textwrap.fill(
        text,
        min(shutil.get_terminal_size().columns, _WIDEST),
        initial_indent=f"  {label}{after} ",
        subsequent_indent=" " * (4 + label.count(" ")),
        break_long_words=False,
        break_on_hyphens=False,
    )
