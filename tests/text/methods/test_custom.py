"""The method that the docs show."""

import json
import sys

import pytest

import san_search
from san_search.support.settings import rules_of
from san_search.support.user_code import forgotten_afterwards
from tests.cli.in_process import cli
from tests.helpers import example_method, reviews


def test_the_docs_example_is_searched_and_its_model_imports_nothing_unasked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "confident.py").write_text(example_method())
    (tmp_path / "s.yaml").write_text("method: confident:Confident\nspace: {lambda_entropy: {choices: [2]}}\nrepeats: 0")
    reviews().to_pandas().to_csv(tmp_path / "rows.csv")
    monkeypatch.delitem(sys.modules, "confident", raising=False)
    monkeypatch.setattr("san_search.support.user_code._given", given := {})
    with forgotten_afterwards():
        done = cli("run", "s.yaml", "--data", "rows.csv", "--trials", 2, "--json")
    assert done.returncode == 0 and "warning" not in done.stderr, done.stderr
    result = json.loads(done.stdout)
    assert [trial["state"] for trial in result["trials"]] == ["COMPLETE"] * 2 and result["best"]["dev_accuracy"] > 0.65
    # A trial registers its method, which the new process of a user's `predict` would not know.
    given.clear()
    predict = "predict", result["best"]["model"], "rows.csv"
    assert "not imported unasked" in cli(*predict).stderr and "confident" not in sys.modules
    monkeypatch.setenv("SAN_SEARCH_METHOD", "confident:Confident")
    with forgotten_afterwards():
        assert cli(*predict).stdout.count("\n") == 181


def test_a_methods_own_defaults_win_over_the_presets():
    own = type("Own", (san_search.CustomMethod,), {"SETTINGS": {"epochs": 2}})
    assert "epochs" not in own.PRESETS["fast"] and rules_of(*own.PARTS)["epochs"].default == 2
    with pytest.raises(TypeError, match="use 0 and 1"):
        type("Odd", (san_search.CustomMethod,), {"SETTINGS": {"flag": True}})
