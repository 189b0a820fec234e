"""Every example in the README and the manual runs, and prints what they say it does."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SCRIPTS = sorted((ROOT / "docs" / "examples").glob("*.py"))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def without_numbers(text):
    """Figures move a little between library versions; words and verdicts may not."""
    return " ".join(re.sub(r"-?\d[\d,.e-]*", "#", text).split())


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_a_pages_code_runs(page):
    exec(compile("\n".join(blocks(page, "python")), str(page), "exec"), {"__name__": "example"})


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.name)
def test_a_script_prints_what_the_docs_show(script, request, capsys):
    if script.stem.endswith(("_compas", "_adult")):
        request.getfixturevalue("data_home")
    runpy.run_path(str(script))
    shown = [without_numbers(block) for page in PAGES for block in blocks(page, "text")]
    assert without_numbers(capsys.readouterr().out) in shown
