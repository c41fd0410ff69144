"""What to do about a hyperparameter, in sentences."""

from collections.abc import Sequence
from typing import Any

from san_search.analysis.blocks import Interval
from san_search.analysis.findings import Finding, Point, is_broken
from san_search.support.objective import Objective


def advise(found: Finding, worse: Sequence[Any], tolerance: float, objective: Objective, lacks_rows: bool) -> str:
    """`worse` holds the values that are shown to score worse than the base, and lose more than the tolerance."""
    points = found["points"]
    sentences = [_choice(found, tolerance, objective)]
    if lacks_rows:
        sentences.append("More seeds would not settle it, but more dev rows may.")
    if behind := [it for it in points if it["value"] in worse and it["versus_base"] and not is_broken(it)]:
        loss = objective.amount(max(abs(it["versus_base"]["mean"]) for it in behind if it["versus_base"]))
        scores = f"scores {loss}" if len(behind) == 1 else f"score up to {loss}"
        sentences.append(f"Avoid {_listed(behind, points)}, which {scores} worse than {_shown(found['base'])}.")
    troubled = [it for it in points if it["failed"] or it["collapsed"]]
    avoided = [it for it in troubled if is_broken(it) and it["value"] != found["recommended"]]
    for how in dict.fromkeys(map(_trouble, avoided)):
        alike = [it for it in avoided if _trouble(it) == how]
        sentences.append(f"Avoid {_listed(alike, points)}, where {how}.")
    sentences += [f"At {_shown(it['value'])}, {_trouble(it)}." for it in troubled if it not in avoided]
    return " ".join(sentences)


def advise_to_wait(found: Finding, next_look: int) -> str:
    return f"Keep {_shown(found['base'])} for now: the scores are next judged after {next_look} repeats."


def _choice(found: Finding, tolerance: float, objective: Objective) -> str:
    base, recommended = _shown(found["base"]), _shown(found["recommended"])
    points = {point["value"]: point for point in found["points"]}
    if found["recommended"] != found["base"]:
        gain = points[found["recommended"]]["versus_base"]
        if gain is None or is_broken(points[found["base"]]):
            return f"Use {recommended}: it scores best among the values that train reliably."
        edge = " It lies at the edge of the range, so a value beyond it may be better still." * bool(found["at_edge"])
        if points[found["base"]]["collapsed"] or points[found["recommended"]]["collapsed"]:
            lead = objective.amount(abs(gain["mean"]))
            return f"Use {recommended}: it beats {base} by {lead}, and is shown to be better where both train.{edge}"
        return f"Use {recommended}: it beats {base} by {_gain(gain, objective)}.{edge}"
    if len(points) == 1:
        return f"Keep {base}: no other value was tried."
    if found["verdict"] == "flat":
        within = f"{objective.scale * tolerance:g}" + " points" * objective.percent
        return f"Keep {base}: no value tried changes the {objective.label} by as much as {within}."
    if found["effect_at_most"] is None and found["verdict"] == "unclear":
        return f"Keep {base}: too few trainings have a usable score to compare the values."
    best = points[found["best"]]["versus_base"] if found["as_good"] else None
    if best and objective.sign * best["mean"] > tolerance:
        doubt = f"{_shown(found['best'])} leads by {objective.amount(abs(best['mean']))}, which may be noise"
        return f"Keep {base} for now: {doubt}."
    if found["effect_at_most"] is None or found["verdict"] == "matters":
        return f"Keep {base}: nothing was shown to be better."
    bound = objective.amount(found["effect_at_most"])
    return f"Keep {base}: nothing was shown to be better, and the effect is at most {bound}."


def _gain(difference: Interval, objective: Objective) -> str:
    low, high = sorted(objective.sign * end for end in (difference["low"], difference["high"]))
    interval = f"95% interval {objective.number(low)} to {objective.number(high)}"
    return f"{objective.amount(abs(difference['mean']))} ({interval})"


def _trouble(point: Point) -> str:
    trainings = point["repeats"] + point["failed"]
    if trainings > 1 and trainings in (point["collapsed"], point["failed"]):
        return "training collapses" if point["collapsed"] else "training fails"
    if not point["failed"]:
        return f"{point['collapsed']} of {trainings} trainings collapsed"
    also = f" and {point['collapsed']} collapsed" if point["collapsed"] else ""
    return f"{point['failed']} of {trainings} trainings failed{also}"


def _listed(chosen: list[Point], points: list[Point]) -> str:
    """Such as "1 and 10", or "0.1 to 10" for three or more neighbouring numbers."""
    names = [_shown(point["value"]) for point in chosen]
    unbroken = points.index(chosen[-1]) - points.index(chosen[0]) == len(chosen) - 1
    if len(names) > 2 and unbroken and are_numbers([point["value"] for point in points]):
        return f"{names[0]} to {names[-1]}"
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def are_numbers(values: Sequence[Any]) -> bool:
    """Whether the values have an order, and so a range with edges."""
    return all(isinstance(value, int | float) and not isinstance(value, bool) for value in values)


def _shown(value: Any) -> str:
    return f"{value:.12g}" if isinstance(value, float) else str(value)
