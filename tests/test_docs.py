"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from kbf_jax.cli import main
from tests.synthetic import case

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path.read_text(encoding="utf-8") for path in sorted((ROOT / "docs").glob("*.md"))}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.M | re.S)


def run_examples(page):
    """Its shell and Python blocks, in their order."""
    names = {"__name__": "example"}
    for language, code in re.findall(r"^```(sh|python)\n(.*?)^```", PAGES[page], re.M | re.S):
        if language == "python":
            exec(code, names)
            continue
        for line in code.replace("\\\n", "").splitlines():
            if line.startswith("kbf "):
                assert main(shlex.split(line)[1:]) == 0, line
            else:
                subprocess.run(line, shell=True, check=True)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for role, table in zip(("population", "known", "trace"), case(cases=1), strict=True):
        table.to_csv(f"{role}.csv", index=False)
    (tmp_path / "our-scale.toml").write_text(blocks("report.md", "toml")[0], encoding="utf-8")
    return tmp_path


@pytest.mark.parametrize("page", [p for p in PAGES if p != "tutorial.md" and blocks(p, "(?:sh|python)")])
def test_examples_run(page, folder):
    run_examples(page)


def test_the_config_examples_run(folder, monkeypatch):
    validate, _, own, *_ = blocks("configs.md", "toml")
    (folder / "glass-nfi").mkdir()
    shutil.copy("population.csv", "glass-nfi")
    monkeypatch.setenv("KBF_DATA", str(folder))
    (folder / "means.py").write_text(blocks("configs.md", "python")[0])
    for name, text in (("validate", validate), ("own", own)):
        (folder / f"{name}.toml").write_text(text)
        assert main(f"run {name}.toml --out {name} --repetitions 1 --jobs 1".split()) == 0


def test_the_tutorial_gives_the_summary_that_it_shows(real_data, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(
        real_data / "originals/glass-nfi", "data/originals/glass-nfi", copy_function=shutil.copyfile
    )
    Path("case.toml").write_text(blocks("tutorial.md", "toml")[0], encoding="utf-8")
    run_examples("tutorial.md")
    printed = " ".join(capsys.readouterr().out.split())
    assert " ".join(blocks("tutorial.md", "text")[1].split()) in printed


@pytest.mark.parametrize(
    "path", [ROOT / "README.md", *(ROOT / "docs").glob("*.md")], ids=lambda path: path.name
)
def test_links_lead_somewhere(path):
    for target, anchor in re.findall(r"\]\(([^):#]*)(?:#([^)]+))?\)", path.read_text(encoding="utf-8")):
        file = path.parent / target if target else path
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w\- ]", "", h.lower()).replace(" ", "-") for h in headings], anchor
