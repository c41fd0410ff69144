"""What to do about each hyperparameter and each pair of a sweep, in sentences."""

from collections.abc import Sequence
from typing import Any

from san_search.analysis.findings import Finding, PairFinding, Point, are_numbers, is_broken
from san_search.analysis.sensitivity import Findings
from san_search.record.record import Record
from san_search.reports.settling import how_to_settle
from san_search.support.objective import Objective


class AdvisedFinding(Finding):
    #: What to do, in full sentences. If the verdict is unclear, they end in the command that would settle it.
    advice: str
    command: str | None


class AdvisedPair(PairFinding):
    advice: str
    command: str | None


def advised_findings(record: Record) -> tuple[dict[str, AdvisedFinding], dict[str, AdvisedPair]]:
    """Return a sweep's finding for each hyperparameter and for each pair, with its advice."""
    objective, findings = record.spec.objective, Findings(record)
    reasons = record.facts.get("no_effect", {})

    def advised(name: str, found: Any, advice: str) -> Any:
        if found["verdict"] != "unclear":
            return found | {"advice": advice, "command": None}
        words, command = how_to_settle(record, findings, name)
        return found | {"advice": f"{advice} {words}: {command}", "command": command}

    return (
        {key: advised(key, it, advise(it, objective, reasons.get(key, []))) for key, it in findings.parameters.items()},
        {name: advised(name, it, advise_on_pair(it, objective)) for name, it in findings.pairs.items()},
    )


def advise(found: Finding, objective: Objective, reasons: Sequence[tuple[list[Any], str]] = ()) -> str:
    """Say which value to use, and which to avoid. `reasons` say why some sets of values had identical scores."""
    if found["next_look"]:
        return f"Keep {_shown(found['base'])} for now: the scores are next judged after {found['next_look']} repeats."
    points, worse = found["points"], found["worse"]
    keeps_base = found["recommended"] == found["base"]
    sentences = [_why_to_keep(found, objective) if keeps_base else _why_to_change(found, objective)]
    for values in found["identical"]:
        same = _listed([it for it in points if it["value"] in values], points)
        where = "" if len(values) == len(points) else f" {'from' if ' to ' in same else 'between'} {same}"
        because = next((f", because {reason}" for them, reason in reasons if them == values), "")
        sentences.append(f"It had no effect{where}: the scores were identical on every seed{because}.")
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


def advise_on_pair(found: PairFinding, objective: Objective) -> str:
    """Say whether the two can be tuned one at a time."""
    if found["next_look"]:
        return f"The scores are next judged after {found['next_look']} repeats."
    both = "changing both differs from the sum of the two changes"
    if found["verdict"] == "flat":
        sentences = [f"Tune them one at a time: {both} by less than {_within(found['tolerance'], objective)}."]
    elif found["verdict"] == "matters":
        sentences = [f"Tune them together: {_strongest(found, objective)}."]
        sentences += [f"The best mean is at {_at(found, found['best'])}."] if found["best"] else []
    elif found["effect_at_most"] is None:
        sentences = ["Too few trainings have a usable score to tell whether they act together."]
    else:
        sentences = [
            f"They are not shown to act together, and {both} by at most {objective.amount(found['effect_at_most'])}."
        ]
    if troubled := [it for it in found["points"] if it["failed"] or it["collapsed"]]:
        sentences.append(f"Trainings collapsed or failed at {len(troubled)} of the {len(found['points'])} points.")
        sentences += ["The verdict is on the trainings that worked."] * (found["verdict"] == "flat")
    return " ".join(sentences)


def _strongest(found: PairFinding, objective: Objective) -> str:
    cell = next(it for it in found["points"] if it["value"] == found["strongest"])
    place, size = f"at {_at(found, cell['value'])}", cell["interaction"]
    if found["by_breaks"]:
        how = _trouble(cell) if cell["collapsed"] or cell["failed"] else "training always works"
        return f"{place}, {how}, which is not what these values do alone"
    if size is None:
        return f"{place}, the {objective.label} is not what the two changes add up to"
    side = "better" if objective.sign * size["mean"] > 0 else "worse"
    return (
        f"{place}, the {objective.label} is {objective.amount(abs(size['mean']))} {side} than the two changes add up to"
    )


def _at(found: PairFinding, values: list[Any]) -> str:
    return " and ".join(f"{key}={_shown(it)}" for key, it in zip(found["hyperparameters"], values, strict=True))


def _within(tolerance: float, objective: Objective) -> str:
    return f"{100 * tolerance:g} point{'s' * (tolerance != 0.01)}" if objective.percent else f"{tolerance:g}"


def _why_to_change(found: Finding, objective: Objective) -> str:
    base, recommended = _point(found, found["base"]), _point(found, found["recommended"])
    use, gain = f"Use {_shown(found['recommended'])}", recommended["versus_base"]
    if gain is None or is_broken(base):
        return f"{use}: it scores best among the values that train reliably."
    sentence = f"{use}: it beats {_shown(found['base'])} by {objective.amount(abs(gain['mean']))}"
    if base["collapsed"] or recommended["collapsed"]:
        sentence += ", and is shown to be better where both train."
    else:
        low, high = sorted(objective.sign * end for end in (gain["low"], gain["high"]))
        sentence += f" (95% interval {objective.number(low)} to {objective.number(high)})."
    if found["at_edge"]:
        sentence += " It lies at the edge of the range, so a value beyond it may be better still."
    return sentence


def _why_to_keep(found: Finding, objective: Objective) -> str:
    base, tolerance = _shown(found["base"]), found["tolerance"]
    if len(found["points"]) == 1:
        return f"Keep {base}: no other value was tried."
    if found["verdict"] == "flat":
        return (
            f"Keep {base}: no value tried changes the {objective.label} by as much as {_within(tolerance, objective)}."
        )
    if found["effect_at_most"] is None and found["verdict"] == "unclear":
        return f"Keep {base}: too few trainings have a usable score to compare the values."
    best = _point(found, found["best"])["versus_base"] if found["as_good"] else None
    if best and objective.sign * best["mean"] > tolerance:
        doubt = f"{_shown(found['best'])} leads by {objective.amount(abs(best['mean']))}, which may be noise"
        return f"Keep {base} for now: {doubt}."
    if found["effect_at_most"] is None or found["verdict"] == "matters":
        return f"Keep {base}: nothing was shown to be better."
    bound = objective.amount(found["effect_at_most"])
    return f"Keep {base}: nothing was shown to be better, and the effect is at most {bound}."


def _point(found: Finding, value: Any) -> Point:
    return next(point for point in found["points"] if point["value"] == value)


def _trouble(point: Point) -> str:
    """Say how a value's trainings failed or collapsed."""
    trainings = point["repeats"] + point["failed"]
    if trainings > 1 and trainings in (point["collapsed"], point["failed"]):
        return "training collapses" if point["collapsed"] else "training fails"
    if not point["failed"]:
        return f"{point['collapsed']} of {trainings} trainings collapsed"
    also = f" and {point['collapsed']} collapsed" if point["collapsed"] else ""
    return f"{point['failed']} of {trainings} trainings failed{also}"


def _listed(chosen: list[Point], points: list[Point]) -> str:
    """List values as in "1 and 10", or as in "0.1 to 10" for three or more neighbouring numbers."""
    names = [_shown(point["value"]) for point in chosen]
    unbroken = points.index(chosen[-1]) - points.index(chosen[0]) == len(chosen) - 1
    if len(names) > 2 and unbroken and are_numbers([point["value"] for point in points]):
        return f"{names[0]} to {names[-1]}"
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _shown(value: Any) -> str:
    return f"{value:.12g}" if isinstance(value, float) else str(value)
