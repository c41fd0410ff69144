"""The results of searches of formats 1 to 3, brought up to the present format as they are read."""

from typing import Any, cast

from san_search.record.facts import Facts
from san_search.record.record import Record


def with_winner(record: Record) -> Facts:
    """Return the record's facts, with an old `result` turned into `winner` and `confirmed`.

    An old result always named a trial and gave that trial's gain, even if the baseline or a blend had won.
    """
    facts = cast(dict[str, Any], record.facts)
    if "winner" in facts or "result" not in facts:
        return record.facts
    result = facts["result"]
    # In format 1 the baseline could not win, and there were no blends.
    key = result.get("winner", f"trial-{result['trial']}")
    kind = key.partition("-")[0]
    winner = {"kind": kind, "key": key, "gain": result["gain"] if kind == "trial" else None, "members": []}
    if kind == "blend":
        return cast(Facts, facts | {"winner": winner | _blend(record, facts["blend"])})
    confirmed = {name: result.get(name) for name in ("trial", "candidates", "versus_baseline")}
    return cast(Facts, facts | {"winner": winner, "confirmed": confirmed})


def _blend(record: Record, choice: dict[str, Any]) -> dict[str, Any]:
    blend, trials = choice["blend"], choice["trials"]
    whole = sum(member["weight"] for member in blend["members"])
    members = [
        {"trial": trial, "share": member["weight"] / whole, "added": member["added"]}
        for trial, member in zip(trials, blend["members"], strict=True)
    ]
    outcome = {"dev_log_loss": blend["log_loss"], record.spec.objective.metric: blend["score"]}
    return {"members": members, "blend_outcome": outcome | {"learnt": choice["learnt"]}}
