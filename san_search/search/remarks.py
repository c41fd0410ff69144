"""What the user should hear about a search's result, which its figures alone would not show."""

from san_search.record.record import Record
from san_search.reports.words import assignments

#: A cost that passes the budget by more than this factor is named.
OVERRUN = 1.05


def of_result(record: Record, spent: float) -> list[str]:
    objective, remarks = record.spec.objective, []
    if (budget := record.facts.get("budget")) and spent > OVERRUN * budget:
        cause = "a training's cost shows only as it runs, and earlier starts under this name count too"
        remarks.append(
            f"the search has cost {spent:.1f} trainings of the defaults, over its budget of {budget:g}; {cause}"
        )
    pruned = (it for it in record.runs["trial"] if it.state == "PRUNED")
    best, leader = max(pruned, key=record.merit, default=None), record.leader()
    if budget and best and leader and not objective.constraints and record.merit(best) > record.merit(leader):
        scores = f"had {objective.show(best.score)}, ahead of the best complete one's {objective.show(leader.score)}"
        remarks.append(
            f"trial {best.number} ({assignments(best.params)}) {scores}, but the budget did not allow its end"
        )
    if record.facts.get("outlasts_pauses"):
        cause = (
            "the code trains further epochs after a pause, which were left out of the scores, and pausing was given up"
        )
        remarks.append(f"{cause}; have its loop go on from the epoch of its checkpoint")
    return remarks
