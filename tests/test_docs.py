"""The README, the manual and the vignettes run, and say what is true."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import nbformat
import pytest
from nbclient import NotebookClient

import gareg

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_resolve(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in blocks(page, "python"):
        exec(block, names)
    plt.close("all")
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text("utf-8"), flags=re.S)
    links = re.findall(r"\]\((?!http|#)([^)#]+)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_readme_shows_what_its_example_prints(capsys):
    example = (ROOT / "vignettes" / "quickstart.py").read_text("utf-8")
    assert blocks(PAGES[0], "python")[0] in example
    exec(example, {})
    assert capsys.readouterr().out == blocks(PAGES[0], "text")[0]


def test_the_reference_lists_every_public_name():
    reference = (ROOT / "docs" / "api.md").read_text("utf-8")
    kinds = gareg.Results, gareg.EffectResults, gareg.Assessment
    names = [*gareg.__all__, *(name for kind in kinds for name in dir(kind) if name[0] != "_")]
    listed = set(re.findall(r"`(?:gareg\.)?(\w+)", reference))
    assert set(names) - listed <= {"rows", "lazy_data"}


@pytest.mark.parametrize("path", sorted((ROOT / "vignettes").glob("*.ipynb")), ids=lambda p: p.stem)
def test_vignettes_run(path, tmp_path):
    notebook = nbformat.read(path, 4)
    assert all(cell.execution_count for cell in notebook.cells if cell.cell_type == "code")
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    assert any(cell.get("outputs") for cell in notebook.cells)
