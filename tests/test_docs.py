import re
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import gliometry, read_tsv

from bidsapp import __version__

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md"), *ROOT.glob("models/*/README.md")]


def test_the_command_reference_and_the_citation_are_current():
    made = subprocess.run([sys.executable, ROOT / "scripts/write_commands.py"], capture_output=True, text=True)
    assert made.stdout == (ROOT / "docs/commands.md").read_text()
    assert f"\nversion: {__version__}\n" in (ROOT / "CITATION.cff").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_tutorial_leads_to_its_progression_free_survival(tmp_path):
    text = (ROOT / "docs/tutorial.md").read_text()
    for line in re.findall(r"^    gliometry (?!review)(.*)", text, re.MULTILINE):
        gliometry(*line.split(), cwd=tmp_path)
    (patient,) = read_tsv(tmp_path / "study/out/group/survival.tsv")
    columns = ["participant_id", "os_days", "os_event", "best_response", "pfs_days", "pfs_event", "resection_class"]
    assert "| " + " | ".join(patient[name] for name in columns) + " |" in text
    for line in (tmp_path / "study/sheet.csv").read_text().splitlines():
        assert re.sub(" +", " ", f"| {line.replace(',', ' | ')} |") in text
