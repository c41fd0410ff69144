"""What must hold when the faults are over."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

from mlflow import MlflowClient

import san_search
from benchmarks.faults import searches
from san_search.record.record import HISTORY, Record
from san_search.text.data.sources import load_corpus
from san_search.text.inference.final_score import score_on_test
from san_search.text.training.fitting import start_fitting
from san_search.text.training.validation import prepare_for


def ended(folder: Path) -> dict[str, Any]:
    """Return, for each training that has ended, what a second run of it would change."""
    return {run.key: (run.state, run.ended, run.outcome, run.history) for run in Record(folder) if run.ended}


def resumed_from_a_pause(folder: Path) -> set[int]:
    record = Record(folder)
    return {run.number for run in record.runs["trial"] if len(run.history) > min(record.pauses_of(run), default=1e9)}


def check_record(folder: Path, earlier: dict[str, Any]) -> None:
    record, now = Record(folder), ended(folder)
    assert {run.state for run in record} <= {"COMPLETE", "PRUNED"}, [run.outcome for run in record if not run.score]
    assert all(now[key] == run for key, run in earlier.items()), "a finished training was changed"
    assert all([it["epoch"] for it in run.history] == list(range(len(run.history))) for run in record)
    if record.spec.task == "text":
        lines = map(json.loads, (folder / HISTORY).read_text().splitlines())
        assert max(Counter((line["run"], line["epoch"]) for line in lines if "epoch" in line).values()) == 1, (
            "an epoch stands twice"
        )
    refitted = [run.place["trial"] for run in record.runs["refit"]]
    assert len(refitted) == len(set(refitted)), "a trial was refitted twice"
    assert not (left := list(folder.glob("trials/*/checkpoint"))), left


def check_mlflow(folder: Path, uri: str) -> None:
    client, record = MlflowClient(uri), Record(folder)
    copies = client.search_runs([client.get_experiment_by_name(folder.name).experiment_id])
    assert sorted(run.data.tags["key"] for run in copies) == sorted(["parent", *(run.key for run in record)])
    assert {run.info.status for run in copies} == {"FINISHED"}
    ids = {run.data.tags["key"]: run.info.run_id for run in copies}
    for run in record:
        metric = "class_loss" if run.role == "refit" else record.spec.objective.metric
        logged = [(it.step, it.value) for it in client.get_metric_history(ids[run.key], metric)]
        assert sorted(logged) == [(epoch["epoch"], epoch[metric]) for epoch in run.history], run.key


def check_interrupted(folder: Path, said: str) -> tuple[int, int]:
    """Train each again without a break. Return how many there were, and how many went on from a checkpoint."""
    record, corpus = Record(folder), load_corpus("demo")
    taken_up = re.findall(r"(\w+) (\d+) goes on from epoch (\d+)", said)
    interrupted = {(role, int(number)) for role, number, _ in taken_up}
    for role, number in interrupted | {("trial", number) for number in resumed_from_a_pause(folder)}:
        settings = record.settings_of(run := record.runs[role][number])
        training = start_fitting(prepare_for(corpus, settings), settings)
        for epoch in run.history:
            unbroken = training.run_epoch() | {"seconds": epoch["seconds"], "time": epoch["time"]}
            assert unbroken == epoch, f"{run.key} differs in epoch {epoch['epoch']}"
        assert training.score == run.score, run.key
    return len(interrupted), len({(role, number) for role, number, epoch in taken_up if int(epoch)})


def check_function(folder: Path) -> None:
    """Check that each training has the scores of one call, however often it was interrupted."""
    record = Record(folder)
    for run in record:
        scores = [epoch["score"] for epoch in run.history]
        assert scores == searches.scores(record.settings_of(run))[: len(scores)], run.key
        assert run.state == "PRUNED" or len(scores) == searches.FUNCTION_EPOCHS, run.key
    if record.spec.data["name"].endswith("checkpoints"):
        best = san_search.show(folder.name, store=folder.parents[1])["best"]
        assert list(folder.glob("trials/*/files/checkpoint_last")) == [Path(best["folder"], "checkpoint_last")]
        assert Path(best["folder"], "checkpoint_last/next").read_text() == str(searches.FUNCTION_EPOCHS)


def check_model(folder: Path) -> None:
    """Check that the winner's folder is whole, and has the test score that the record gives."""
    best = san_search.show(folder.name, store=folder.parents[1])["best"]
    again = score_on_test(san_search.load(best["model"]), load_corpus("demo"))
    assert again["test_accuracy"] == best["test_accuracy"], best
