"""A training as a row of a result."""

from collections.abc import Sequence
from typing import cast

from san_search.record.dimensions import Dimension
from san_search.record.record import Record, Run
from san_search.reports.results import Row


def row(record: Record, run: Run) -> Row:
    outcome: dict[str, object] = {
        key: run.outcome.get(key) for key in (*record.spec.reported, "best_epoch", "reason", "host")
    }
    spent = {"epochs": len(run.history), "seconds": run.seconds}
    found = {
        "number": run.number,
        "state": "PAUSED" if record.is_paused(run) else run.state,
        "params": run.params,
        **run.place,
        "score": run.score,
    }
    if record.spec.objective.constraints and run.role in ("trial", "baseline"):
        outcome["feasible"] = record.may_win(run) if run.state == "COMPLETE" else None
    return cast(Row, found | outcome | spent)


def common_space(space: dict[str, Dimension], runs: Sequence[Run]) -> dict[str, Dimension]:
    """Return the hyperparameters that all of these trainings have."""
    return {key: dimension for key, dimension in space.items() if all(key in run.params for run in runs)}
