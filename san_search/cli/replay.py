from typing import TYPE_CHECKING

import san_search
from san_search.cli import options as o
from san_search.cli.printing import emit, facts

if TYPE_CHECKING:
    from san_search.search.replay import Replayed


def replay(name: o.Search, trial: o.Trial, data: o.Data = None, store: o.Store = None, as_json: o.Json = False) -> None:
    """Run one training again in this process, where a debugger works."""
    emit(san_search.replay(name, trial, data=data, store=store), as_json, _print)


def _print(result: "Replayed") -> None:
    def ending(score: float | None, reason: str | None) -> str:
        return f"failed: {reason}" if reason else "no score" if score is None else repr(score)

    different = "not the same; see whether the code has changed, and whether it draws all that is random from its seed"
    if result["recorded_state"] == "RUNNING":
        different = "the recorded training has not ended, so there is nothing to compare"
    facts(
        [
            ("recorded", ending(result["recorded_score"], result["recorded_reason"])),
            ("replayed", ending(result["score"], result["reason"])),
            ("result", "the same" if result["same"] else different),
            *([("files", result["folder"])] if result["folder"] else []),
        ]
    )
