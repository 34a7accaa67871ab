"""The examples run, the docs match the code, and imports point one way."""

import ast
import re
import runpy
import subprocess
import sys

import pytest
from support import ROOT

import polars_regmetrics as rm

PAGES = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("house_prices.py", "Northridge"),
        ("daily_pipeline.py", "month to date: 23."),  # sqrt((12 · 30² + 10 · 10²) / 22) = 23.2
        ("house_price_report.py", "Wrote report.html"),
    ],
)
def test_example(script, words, tmp_path):
    command = [sys.executable, ROOT / "examples" / script]
    assert words in subprocess.check_output(command, cwd=tmp_path, encoding="utf-8")


def test_the_reference_is_current():
    script = runpy.run_path(str(ROOT / "docs" / "make_reference.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"]()


def test_every_public_name_is_documented_and_every_link_leads_somewhere():
    texts = {page: page.read_text(encoding="utf-8") for page in PAGES}
    assert set(rm.__all__) <= set(re.findall(r"\w+", " ".join(texts.values())))
    for page, text in texts.items():
        for link in re.findall(r"\]\(([^)#]+)", text):
            assert (page.parent / link).exists(), (page, link)


def test_ci_runs_the_test_command_of_the_readme():
    (command,) = re.findall(r".*bin/pytest.*", PAGES[0].read_text(encoding="utf-8"))
    assert command in (ROOT / ".ci" / "run").read_text()


def test_each_floor_imports_only_from_those_below():
    floors = ["_core", "_metrics", "_analysis", "_viz"]
    for height, floor in enumerate(floors):
        for file in (ROOT / "polars_regmetrics" / floor).glob("*.py"):
            for node in ast.walk(ast.parse(file.read_bytes())):
                if isinstance(node, ast.ImportFrom) and node.level == 2:
                    assert node.module.split(".")[0] in floors[:height], file
