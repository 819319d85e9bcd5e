"""The manual points at things that exist, and quotes the sample run truly."""

import json
import re
import runpy

import pytest

from tests.conftest import CHECKOUT

EXAMPLE = CHECKOUT / "logs/example"
PAGES = [CHECKOUT / name for name in ("README.md", "logs/README.md", "docs/README.md")]
for _folder in ("guides", "reference", "background"):
    PAGES += sorted(CHECKOUT.glob(f"docs/{_folder}/*.md"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(CHECKOUT)))
def test_every_link_to_a_file_leads_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(CHECKOUT)))
def test_every_link_to_a_heading_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#([^)\s]+)\)", page.read_text()):
        headings = re.findall(r"(?m)^#+ (.*)", (page.parent / (file or page.name)).read_text())
        anchors = [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
        assert anchor in anchors, file


def test_the_index_lists_every_page():
    index = (CHECKOUT / "docs/README.md").read_text()
    assert [page for page in PAGES[3:] if f"({page.parent.name}/{page.name})" not in index] == []


def test_the_guides_stay_short():
    assert sum(len(page.read_text().split()) for page in CHECKOUT.glob("docs/guides/*.md")) < 6000


def test_the_walk_through_quotes_the_lines_that_it_names():
    quotes = re.findall(r"(?m)^(\S+\.out):(\d+)  (.*)", (CHECKOUT / "logs/README.md").read_text())
    assert len(quotes) > 10
    for name, number, text in quotes:
        assert text in (EXAMPLE / name).read_text().split("\n")[int(number) - 1]


def test_the_readme_quotes_the_sample_runs_checks():
    checks = {
        item["id"]: item for item in json.loads((EXAMPLE / "verify.json").read_text())["checks"]
    }
    rows = re.findall(r"(?m)^(pass|warn) +(\S+) +(.*?)(?: \.\.\.)?$", PAGES[0].read_text())
    assert rows
    for status, name, detail in rows:
        assert checks[name]["status"] == status
        assert checks[name]["detail"].startswith(detail)


@pytest.mark.parametrize("page", ["README.md", "examples/5-faults/README.md"])
def test_the_quoted_finding_names_the_line_of_the_send(page):
    (line,) = re.findall(r"early_send\.cu:(\d+)", (CHECKOUT / page).read_text())
    source = (CHECKOUT / "examples/5-faults/early_send.cu").read_text().splitlines()
    assert "MPI_Send(" in source[int(line) - 1]


def test_explain_finds_nothing_in_the_good_run_and_the_cause_in_the_bad_one(ompibuild):
    def findings(path):
        return json.loads(ompibuild("explain", "--json", path).stdout)["findings"]

    for path in (EXAMPLE, *(EXAMPLE / f"{name}.out" for name in ("config", "make", "verify"))):
        assert findings(path) == []
    assert "PMIx hides" in findings(EXAMPLE / "failure")[0]["cause"]


@pytest.mark.parametrize("script", ["docs/generate/calls.py", "docs/generate/commands.py"])
def test_a_generated_page_is_current(script):
    generator = runpy.run_path(str(CHECKOUT / script))
    assert generator["page"]() == generator["PAGE"].read_text(), f"run {script}"
