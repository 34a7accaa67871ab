"""The examples run, the docs match the code, and imports point one way."""

import ast
import inspect
import os
import re
import runpy
import subprocess
import sys

import pytest
from support import PUBLIC_FUNCTIONS, ROOT

import polars_regmetrics as rm

PAGES = [ROOT / f"{name}.md" for name in ("README", "CONTRIBUTING", "CHANGELOG")]
PAGES += (ROOT / "docs").glob("*.md")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("house_prices.py", "Northridge"),
        (
            "daily_pipeline.py",
            "^New .*-16:\n- north: .* since 2025-03-10(?s:(?!New).)*Check passed",
        ),
        ("house_price_report.py", "Wrote report.html"),
    ],
)
def test_example(script, words, tmp_path):
    command = [sys.executable, ROOT / "examples" / script]
    windows = os.environ | {"PYTHONIOENCODING": "cp1252"}
    output = subprocess.check_output(command, cwd=tmp_path, env=windows, encoding="cp1252")
    assert re.search(words, output)


@pytest.mark.slow
def test_the_pipeline_stops_a_broken_challenger():
    command = [sys.executable, ROOT / "examples" / "daily_pipeline.py", "--broken"]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    assert result.returncode == 1
    assert "fail  baseline of 'v3', in region='north'" in result.stdout


@pytest.mark.slow
def test_the_pipeline_stops_a_challenger_that_has_been_down():
    script = (ROOT / "examples" / "daily_pipeline.py").read_text(encoding="utf-8")
    script = script.replace("if day >= PROMOTED_ON:", "if 0 <= (day - PROMOTED_ON).days < 5:")
    command = [sys.executable, "-c", script]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    assert result.returncode == 1
    assert "fail  data of 'v3', on all rows: no prediction for" in result.stdout


GENERATOR = runpy.run_path(str(ROOT / "tools" / "generate.py"))


@pytest.mark.parametrize("path", GENERATOR["FILES"], ids=lambda path: path.name)
def test_a_generated_file_is_current(path):
    assert path.read_text(encoding="utf-8") == GENERATOR["FILES"][path]()


def test_the_reference_holds_every_public_name():
    listed = {*" ".join(GENERATOR["API"].values()).split(), *rm.catalog()["name"], "Column"}
    assert listed == set(rm.__all__)


@pytest.mark.parametrize("function", list(PUBLIC_FUNCTIONS.values()), ids=list(PUBLIC_FUNCTIONS))
def test_a_docstring_has_an_example_and_names_every_argument(function):
    text, _, example = inspect.getdoc(function).partition("Examples\n")
    assert ">>>" in example
    if not inspect.isclass(function):
        # As a heading among the parameters or as code, since a plain word may mean something else.
        headings = re.findall(r"^([\w*, ]+)\n {4}", text, re.MULTILINE)
        named = {*re.findall(r"\w+", " ".join(headings)), *re.findall(r"`\*?(\w+)[`=]", text)}
        assert set(inspect.signature(function).parameters) <= {"self", *named}


def test_every_link_leads_somewhere():
    texts = {page: page.read_text(encoding="utf-8") for page in PAGES}
    for page, text in texts.items():
        for link in re.findall(r"\w\]\(([^)#]+)", text):
            assert (page.parent / link).exists(), (page, link)


def test_ci_runs_the_test_command_of_the_readme():
    (command,) = re.findall(r".*bin/pytest.*", PAGES[0].read_text(encoding="utf-8"))
    assert command in (ROOT / ".ci" / "run").read_text()


PACKAGE = ROOT / "polars_regmetrics"
ENGINE = ["_queries", "_results", "_partials", "_requests", "_scans"]
ABOVE_THE_ENGINE = "_inference _tables _diagnosis _gate _monitoring _summaries _plot _report"
LAYERS = ["_core", "_metrics", *ENGINE, *ABOVE_THE_ENGINE.split()]
# The files that do a layer's inner work, which no other layer may reach for.
INNER_FILES = {
    "_requests": {"cases", "folds", "gathering", "hubverse", "sample_rows"},
    "_scans": {"aggregation"},
}


def imports_of(file):
    """Yield (layer, file name) for each module of the package that a file imports."""
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            level, module = getattr(node, "level", 0), getattr(node, "module", node.names[0].name)
            assert level or not module.startswith("polars_regmetrics")
            path = [file.parent.name] * (level == 1) + (module.split(".") if module else [])
            if level:
                yield from {(*path, alias.name)[:2] for alias in node.names}


IMPORTS = {(f.parent.name, f.stem): set(imports_of(f)) for f in sorted(PACKAGE.glob("_*/*.py"))}


def test_every_folder_is_a_layer_that_the_manual_describes():
    assert {layer for layer, _ in IMPORTS} == set(LAYERS)
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    rows = page.partition("| Layer | Job |")[2].partition("\n\n")[0]
    assert re.findall(r"`(_\w+)/`", rows) == LAYERS[::-1]


@pytest.mark.parametrize(("layer", "name"), IMPORTS)
def test_each_layer_imports_only_from_those_below_and_no_table_from_another(layer, name):
    for other, file in IMPORTS[layer, name]:
        if other == layer:
            assert layer != "_tables"
        else:
            assert other in LAYERS[: LAYERS.index(layer)]
            assert file not in INNER_FILES.get(other, ())


@pytest.mark.parametrize(("layer", "name"), [file for file in IMPORTS if file[0] in ENGINE])
def test_no_file_of_the_engine_serves_just_one_layer_above_it(layer, name):
    users = {user for (user, _), imports in IMPORTS.items() if (layer, name) in imports}
    assert len(users) != 1 or users <= set(ENGINE)
