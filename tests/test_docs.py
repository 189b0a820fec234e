"""Every example in the README and the manual runs, and prints what they say it does."""

import re
import runpy
from pathlib import Path

import pytest
from matplotlib.image import imread

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
PICTURE_SCRIPT = ROOT / "docs/examples/draw_review.py"
SCRIPTS = sorted(set((ROOT / "docs/examples").glob("*.py")) - {PICTURE_SCRIPT})
NEEDS_DATA = re.compile("fetch_|SKLEARN_WFAIR_DATA")

CODE_AND_OUTPUT = re.compile(r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.M | re.S)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


NUMBER = re.compile(r"-?\d[\d,]*(?:\.\d+)?(?:e-?\d+)?")


def says_the_same(printed, shown):
    """Words must be equal. Figures move a little between library versions, and may by that much."""
    if NUMBER.sub("#", printed).split() != NUMBER.sub("#", shown).split():
        return False
    return all(map(is_close, NUMBER.findall(printed), NUMBER.findall(shown)))


def is_close(printed, shown):
    ours, theirs = (float(text.replace(",", "")) for text in (printed, shown))
    if "e" in shown:  # A tiny p-value, of which only the order of magnitude is stable.
        return theirs / 10 <= ours <= theirs * 10
    last_digit = 10.0 ** -len(shown.partition(".")[2]) if "." in shown else 0
    return abs(ours - theirs) <= 0.03 * abs(theirs) + 1.01 * last_digit


def test_a_wrong_figure_would_be_noticed():
    assert says_the_same("gap 0.198, 1,146 rows", "gap  0.199, 1,146 rows")
    assert not says_the_same("gap 0.198, 1,146 rows", "gap 0.15, 1,146 rows")
    assert not says_the_same("2 groups", "3 groups")
    assert not says_the_same("violated", "")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_readme_opens_with_the_script_that_its_first_command_runs():
    script = (ROOT / "docs/examples/first_audit.py").read_text(encoding="utf-8")
    assert script.endswith(blocks(PAGES[0], "python")[0])


def test_the_readmes_picture_is_what_its_script_draws():
    runpy.run_path(str(PICTURE_SCRIPT))
    drawn, shown = imread("review.png"), imread(ROOT / "docs/images/review.png")
    # Pixels depend on the fonts and on matplotlib's version, so only the size is compared.
    assert drawn.shape == shown.shape
    assert drawn.min() < drawn.max()


@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.relative_to(ROOT).as_posix()
)
def test_a_pages_code_runs_and_prints_what_follows_it(page, request, capsys):
    if NEEDS_DATA.search("".join(blocks(page, "python"))):
        request.getfixturevalue("data_home")
    namespace = {"__name__": "example"}
    for code, shown in CODE_AND_OUTPUT.findall(page.read_text(encoding="utf-8")):
        exec(compile(code, str(page), "exec"), namespace)
        printed = capsys.readouterr().out
        # A block with no text block after it must print nothing.
        assert says_the_same(printed, shown), printed


# The pages that show these scripts explain both warnings.
@pytest.mark.filterwarnings("ignore:.*The repair made criteria", "ignore:No candidate is shown")
@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.name)
def test_a_script_prints_what_the_docs_show(script, request, capsys):
    if NEEDS_DATA.search(script.read_text(encoding="utf-8")):
        request.getfixturevalue("data_home")
    runpy.run_path(str(script))
    printed = capsys.readouterr().out
    assert any(says_the_same(printed, text) for page in PAGES for text in blocks(page, "text")), (
        printed
    )
