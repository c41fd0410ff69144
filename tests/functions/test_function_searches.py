"""A user's own function in real searches and sweeps."""

import importlib
import json
import re
from pathlib import Path

import mlflow
import pytest
from threadpoolctl import threadpool_limits

import san_search
from san_search.cli.results import print_result
from san_search.support.settings import Typed
from tests.helpers import ROOT, cli


def test_the_example_in_the_docs(tmp_path):
    page = (ROOT / "docs/own-function.md").read_text()
    code, space = (re.search(f"```{kind}\n(.*?)```", page, re.S)[1] for kind in ("python", "yaml"))
    assert len((code + space).splitlines()) < 20
    (tmp_path / "digits.py").write_text(f"{code}\nopen({str(tmp_path / 'imported')!r}, 'w').close()")
    (tmp_path / "digits.yaml").write_text(space)
    # A worker would have one thread too. More only wait for each other on matrices this small.
    importlib.import_module("sklearn.linear_model")
    with threadpool_limits(1):
        result = san_search.run(tmp_path / "digits.yaml", trials=4, repeats=2, name="digits")
    assert [trial["state"] for trial in result["trials"]] == ["COMPLETE"] * 4 and 0 < result["best"]["score"] < 0.5

    (tmp_path / "imported").unlink()
    shown = cli("show", "digits", cwd=tmp_path).stdout
    assert "log_loss" in shown and not (tmp_path / "imported").exists()


@pytest.mark.mlflow
def test_a_loss_is_minimised_pruned_confirmed_and_never_called_an_accuracy(store, capsys):
    def train(config):
        if config["kind"] is None:
            raise ValueError("no kind")
        for epoch in range(9):
            yield {"val/loss": 100 * abs(config["X"] - 1) + config["offset"] / (epoch + 1) + config["seed"] % 3 / 100}

    space = {"X": {"low": -5.0, "high": 5.0}, "kind": {"choices": ["a", 2, 3.5, None]}}
    asked = {"trainable": train, "metric": "val/loss", "mode": "min", "settings": {"offset": Typed("9")}}
    result = san_search.run({"space": space, "settings": {"X": 4}}, **asked, trials=30, repeats=3, name="loss")
    trials, best = result["trials"], result["best"]
    assert trials[0]["params"] == {"X": 4, "kind": "a"} and trials[0]["score"] == 301
    assert best["score"] == min(trial["score"] for trial in trials if trial["state"] == "COMPLETE") < 301
    assert result["gain"]["shown"] and result["gain"]["mean"] == pytest.approx(301 - best["score"])
    assert {trial["state"] for trial in trials} == {"COMPLETE", "PRUNED", "FAIL"}
    assert all(trial["epochs"] < 9 for trial in trials if trial["state"] == "PRUNED")
    assert all("no kind (test_function_searches.py, line" in it["reason"] for it in trials if it["state"] == "FAIL")

    print_result(result, None, None)
    page = re.sub(r"<style>.*</style>|<[^>]*>", "", Path(result["report"]).read_text(), flags=re.S)
    for text in (capsys.readouterr().out, page, json.dumps(result | {"provenance": None})):
        assert not re.search(r"accuracy|(?<!95)%|\bpoints", text.replace(str(store), "")), text
    client = mlflow.MlflowClient(f"sqlite:///{store}/mlflow.db")
    parent = client.get_run(result["mlflow_run"])
    (first,) = client.search_runs([parent.info.experiment_id], "tags.key = 'trial-0'")
    assert parent.data.metrics["winner_score"] == best["score"] and first.data.metrics["best_val_loss"] == 301
    assert json.loads(next(iter(client.get_experiment(parent.info.experiment_id).tags.values())))["orderByAsc"]


@pytest.mark.parametrize(
    ("trainable", "message"),
    [
        ("nowhere:train", "cannot import the trainable nowhere:train: ModuleNotFoundError"),
        (lambda: 1, "must take one argument"),
        (dict, "must be a plain function"),
    ],
)
def test_what_cannot_be_called_is_refused_and_leaves_nothing(store, trainable, message):
    with pytest.raises(san_search.InputError, match=message):
        san_search.run({"x": {"choices": [1]}}, trainable=trainable, mode="min")
    assert not list(store.glob("searches/*"))
