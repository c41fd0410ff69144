"""The commands, flags, names and JSON keys that the user docs show exist."""

import ast
import inspect
import re
import shutil

import pytest

import san_search
from san_search.text.data.read_flags import READ_FLAGS
from tests.cli.in_process import commands
from tests.helpers import ROOT, TINY

PAGES = [ROOT / "README.md", *(page for page in sorted(ROOT.glob("docs/*.md")) if page.name != "development.md")]
DOCS = "\n".join(page.read_text() for page in PAGES)
FLAGS = {
    name: {flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts)}
    for name, command in commands().items()
}


def test_every_command_takes_the_flags_that_it_is_shown_with():
    shown = re.findall(r"(?:^|`|\$ )san-search ((?:schedule )?[a-z]+)([^`#|\n]*)", DOCS, re.M)
    assert len(shown) > 20
    for name, rest in shown:
        assert set(re.findall(r" (--[a-z-]+)", rest)) <= FLAGS[name], (name, rest)


def test_every_flag_in_the_text_belongs_to_a_command():
    shown = set(re.findall(r"`(--[a-z-]+)", "\n".join(it.read_text() for it in PAGES if it.name != "benchmarks.md")))
    assert len(shown) > 20 and shown <= {"--help"}.union(*FLAGS.values())


def test_every_python_name_exists_and_takes_the_keywords_that_it_is_shown_with():
    assert set(re.findall(r"\bsan_search\.(\w+)", DOCS)) <= set(san_search.__all__)
    nodes = [node for code in re.findall(r"```python\n(.*?)```", DOCS, re.S) for node in ast.walk(ast.parse(code))]
    calls = [
        node
        for node in nodes
        if isinstance(node, ast.Call) and re.fullmatch(r"san_search\.\w+", ast.unparse(node.func))
    ]
    assert calls
    for call in calls:
        known = {*inspect.signature(getattr(san_search, call.func.attr)).parameters, *READ_FLAGS}
        assert {keyword.arg for keyword in call.keywords} <= known, ast.unparse(call)


def test_every_command_is_also_a_function():
    assert {name.replace(" ", "_") for name in FLAGS} - set(san_search.__all__) == {"fetch"}
    assert callable(san_search.Cluster.fetch)


def keys_in(value):
    if isinstance(value, dict):
        return set(value) | keys_in(list(value.values()))
    return set().union(*map(keys_in, value)) if isinstance(value, list) else set()


@pytest.mark.parametrize("command", ["run", "show", "compare", "train", "inspect", "sync", "sweep"])
def test_a_result_has_the_keys_that_the_docs_list(command, search, store):
    shutil.copytree(search.store / "searches/found", store / "searches/found")
    shutil.copytree(search.store / "searches/found", store / "searches/copy")
    shutil.copytree(ROOT / "tests/fixtures/format-1/store/searches/sweep", store / "searches/sweep")
    calls = {
        "run": lambda: search.result,
        "show": san_search.show,
        "compare": lambda: san_search.compare(["found", "copy"]),
        "train": lambda: san_search.train(search.table, settings=TINY),
        "inspect": lambda: san_search.inspect(search.table),
        "sync": lambda: san_search.sync(store=store / "empty"),
        "sweep": lambda: san_search.show("sweep"),
    }
    table = (ROOT / "docs/search.md").read_text().partition("## JSON and Python")[2]
    listed = set(re.findall(r"`(\w+)`", re.search(rf"^\| `{command}`[^|]*\|(.*)", table, re.M)[1]))
    # The row of `sync` also has the key of `fetch`, which needs a cluster.
    assert listed and listed - {"fetched"} <= keys_in(calls[command]())
