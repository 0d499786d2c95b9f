"""Runs the manual's examples, and follows its links."""

import re
import shutil
import subprocess
import sys

import pytest

from tests.support.commands import ROOT, environment

PAGES = [ROOT / "README.md", ROOT / "samples" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


def pages_with(language):
    return [pytest.param(page, id=str(page.relative_to(ROOT))) for page in PAGES if blocks(page, language)]


@pytest.fixture
def run_beside_samples(tmp_path):
    shutil.copytree(ROOT / "samples", tmp_path / "samples")

    def run(command, **options):
        variables = environment(MPLBACKEND="Agg")
        done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True, **options)
        assert done.returncode == 0, f"{command}\n{done.stderr}"
        return done.stdout

    return run


@pytest.mark.parametrize("page", pages_with("console"))
def test_commands_work_and_print_what_the_page_shows(page, run_beside_samples):
    for example in re.split(r"^\$ ", "".join(blocks(page, "console")), flags=re.MULTILINE)[1:]:
        command, _, shown = example.replace("\\\n", "").partition("\n")
        printed = " ".join(run_beside_samples(command, shell=True).split())
        for line in shown.splitlines():
            assert " ".join(line.split()).removesuffix("...") in printed


@pytest.mark.parametrize("page", pages_with("python"))
def test_python_examples_run(page, run_beside_samples):
    run_beside_samples([sys.executable, "-c", "\n".join(blocks(page, "python"))])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in (ROOT / "docs").glob("*.md") if f"(docs/{page.name})" not in readme] == []
