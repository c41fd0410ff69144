"""What a user's function may give, and how its mistakes are told."""

import numpy as np
import pytest

from san_search.functions.trainer import FunctionTrainer, stored_name
from san_search.support.objective import Objective
from san_search.support.user_code import UserCode
from trainables.trainer import Grant


def trainer_of(function, metric="loss"):
    objective = Objective(stored_name(metric), "min", metric)
    return FunctionTrainer({"x": 2, "list": [1]}, Grant(), UserCode.of("__main__:train", function), objective)


def finished(trainer):
    while not trainer.done:
        trainer.run_epoch()
    return trainer


def test_a_number_a_dict_and_a_generator():
    def epochs(config):
        for epoch, loss in enumerate([3, 1, 2], 1):
            yield {"loss": np.float32(loss), "epoch": epoch, "model": "a text", "other": float("nan")}

    assert finished(trainer_of(lambda config: config["x"])).outcome()["loss"] == 2
    assert finished(trainer_of(lambda config: {"loss": 1, "auc": 0.5})).outcome()["metrics"] == {"loss": 1, "auc": 0.5}
    trainer = finished(trainer_of(epochs))
    assert trainer.outcome() == {"loss": 1, "best_epoch": 1, "metrics": {"loss": 1, "reported_epoch": 2}}
    assert [epoch["epoch"] for epoch in trainer.history] == [0, 1, 2]


def test_a_metric_may_have_a_name_that_an_epoch_has_too():
    (epoch,) = finished(trainer_of(lambda config: {"seconds": 77}, "seconds")).history
    assert epoch["reported_seconds"] == 77 != epoch["seconds"]


def test_a_generator_that_is_stopped_early_tidies_up(tmp_path):
    def train(config):
        try:
            yield from (1, 2, 3)
        finally:
            (tmp_path / "tidied").touch()

    trainer = trainer_of(train)
    trainer.run_epoch()
    trainer.close()
    assert (tmp_path / "tidied").exists()


@pytest.mark.parametrize(
    ("body", "reason", "line"),
    [
        ("json.loads('{')", "JSONDecodeError: Expecting property name", 4),
        ("sys.exit(3)", "SystemExit: 3", 4),
        ("return float('nan')", "the function gave NaN as 'loss'", 4),
        ("return {'los': 1}", "the function gave no 'loss', only 'los'", 4),
        ("yield 1\n    yield {'loss': 1e999}", "the function gave an infinite value as 'loss'", 5),
        ("return None", "the function gave None as 'loss', which is not a number", 4),
        ("return iter(())", "the function gave no result", 4),
    ],
)
def test_a_mistake_is_told_with_the_users_own_line(tmp_path, body, reason, line):
    (path := tmp_path / "mine.py").write_text(text := f"import json, sys\ndef train(config):\n    x = 1\n    {body}\n")
    exec(compile(text, path, "exec"), names := {"__name__": "__main__"})
    trainer = trainer_of(names["train"])
    with pytest.raises((Exception, SystemExit)) as caught:
        finished(trainer)
    told = trainer.explain(caught.value)
    assert told.startswith(reason) and told.endswith(f"(mine.py, line {line}: {text.splitlines()[line - 1].strip()})")
