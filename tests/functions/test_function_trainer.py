"""What a user's function may give, and how its mistakes are told."""

import numpy as np
import pytest

from tests.functions.training import finished, trainer_of
from trainables.trainer import Failed


def test_a_number_a_dict_and_a_generator():
    def epochs(config):
        for epoch, loss in enumerate([3, 1, 2], 1):
            yield {"loss": np.float32(loss), "epoch": epoch, "model": "a text", "other": float("nan")}

    assert finished(trainer_of(lambda config: config["x"])).outcome()["loss"] == 2
    assert finished(trainer_of(lambda config: {"loss": 1, "auc": 0.5})).outcome()["metrics"] == {"loss": 1, "auc": 0.5}
    trainer = finished(trainer_of(epochs))
    assert trainer.outcome() == {"loss": 1, "best_epoch": 1, "metrics": {"loss": 1, "reported_epoch": 2}}
    assert [epoch["epoch"] for epoch in trainer.history] == [0, 1, 2]


def test_an_epoch_without_the_metric_is_not_scored():
    trainer = finished(trainer_of(lambda config: iter([{"train": 9}, {"loss": 2}, {"train": 0}, {"loss": 3}, {}])))
    assert (trainer.outcome()["loss"], trainer.outcome()["best_epoch"], len(trainer.history)) == (2, 1, 5)


@pytest.mark.parametrize("metric", ["dev/loss", "dev.loss"])
def test_nested_metrics_are_flattened(metric):
    outcome = finished(trainer_of(lambda config: {"dev": {"loss": 1, "by": {"a": 2}}}, metric)).outcome()
    assert outcome["metrics"] == {metric: 1, metric.replace("loss", f"by{metric[3]}a"): 2}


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
    with pytest.raises(Failed) as caught:
        finished(trainer)
    told = str(caught.value)
    assert told.startswith(reason) and told.endswith(f"(mine.py, line {line}: {text.splitlines()[line - 1].strip()})")
