"""A text model's scores in words, for the terminal and the report alike."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from san_search.record.facts import Gain
from san_search.reports.words import percent
from san_search.support.objective import Objective


def interval(scored: Mapping[str, Any], key: str = "test_accuracy") -> str:
    """Return the words that follow a score and give its interval, if it has one."""
    bounds = scored.get(f"{key}_interval")
    return f" (95% interval {percent(bounds['low'])} to {percent(bounds['high'])})" if bounds else ""


def accuracies_differ(scored: Mapping[str, Any], part: str = "test") -> bool:
    """Return whether the accuracy over rows is known, and reads differently from the mean over domains."""
    over_rows = scored.get(f"{part}_accuracy_over_rows")
    return over_rows is not None and percent(over_rows) != percent(scored[f"{part}_accuracy"])


def both_accuracies(scored: Mapping[str, Any]) -> list[str]:
    """Return a sentence that names the two test accuracies, or none if they are the same."""
    if scored.get("several_labels") or not accuracies_differ(scored):
        return []
    return [
        f"The test accuracy is {percent(scored['test_accuracy'])} as the mean over domains, and "
        f"{percent(scored['test_accuracy_over_rows'])} over rows{interval(scored, 'test_accuracy_over_rows')}."
    ]


def gain_over(rival: str, gain: Gain, objective: Objective) -> str:
    assert gain["low"] is not None and gain["high"] is not None
    bounds = f"95% interval {objective.number(gain['low'], '+')} to {objective.number(gain['high'], '+')}"
    doubt = ", so no difference is shown" if gain["low"] <= 0 <= gain["high"] else ""
    return f"{objective.amount(gain['mean'], '+')} over {rival} ({bounds}{doubt})"


def not_learnt(subject: str) -> str:
    return (
        f"{subject} is not shown to have learnt anything: on held-out rows it does no better than always predicting "
        "the commonest class, or only by as much as chance explains. Check that --text and --label name the right "
        "columns, or label more rows"
    )


def test_scores(
    scored: Mapping[str, Any], objective: str, parts: Sequence[str] = ("dev", "test")
) -> Iterator[tuple[str, str]]:
    """Yield a text model's scores as labelled lines for the terminal."""
    for part in parts:
        if scored[f"{part}_accuracy"] is None:
            yield f"{part} accuracy", "none" if scored.get("test_note") else "no test rows"
            continue
        if scored.get("several_labels") or objective.endswith("micro_f1"):
            micro = percent(scored[f"{part}_micro_f1"]) + interval(scored, f"{part}_micro_f1")
            yield f"{part} micro-F1", f"{micro}, macro-F1 {percent(scored[f'{part}_macro_f1'])}"
        f1 = f", macro-F1 {percent(scored[f'{part}_macro_f1'])}" if objective.endswith("macro_f1") else ""
        loss = f", log loss {scored[f'{part}_log_loss']:.4g}" if objective.endswith("log_loss") else ""
        key, differ = f"{part}_accuracy", accuracies_differ(scored, part)
        named = " as the mean over domains" if differ else ""
        name = "exact matches" if scored.get("several_labels") else "accuracy"
        yield f"{part} {name}", percent(scored[key]) + named + interval(scored, key) + f1 + loss
        if differ:
            yield "", f"{percent(scored[f'{key}_over_rows'])} over rows{interval(scored, f'{key}_over_rows')}"
    if (error := scored.get("test_calibration_error")) is not None:
        yield "calibration", f"an error of {100 * error:.1f} points on test"
    if sharing := scored.get("test_sharing_a_text"):
        yield "shared texts", f"{sharing:,} of the {scored['test_rows']:,} test rows have one text of a training row"
    if scored["test_repeats"]:
        without = percent(scored["test_accuracy_without_repeats"])
        without += " as the mean over domains" if accuracies_differ(scored) else ""
        yield "", f"{without} without the {scored['test_repeats']:,} test rows that repeat training rows, or nearly do"
