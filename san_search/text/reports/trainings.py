"""What the reports of searches and sweeps both show of text classifiers: SAN's plots and the accuracy per domain."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from san_search.record.record import Record, Run
from san_search.reports.words import percent
from san_search.support.objective import Objective, Outcome
from san_search.text.reports.words import accuracies_differ

if TYPE_CHECKING:
    from matplotlib.axes import Axes

KEPT = Objective("pseudo_labels_kept", label="pseudo-labels kept", percent=True)


@dataclass(frozen=True)
class DomainTable:
    #: Whose accuracies these are.
    subject: str
    #: Each has a name, the dev accuracy and the test accuracy. `means` is empty if the two kinds of mean are equal.
    domains: list[tuple[str, float | None, float | None]]
    means: list[tuple[str, float | None, float | None]]
    has_test: bool
    remark: str
    #: With several labels to a row: each label's scores, on test if there are test scores, and the two F1 there.
    labels: Mapping[str, Mapping[str, float]]
    micro_f1: float | None
    macro_f1: float | None


def domain_table(subject: str, outcome: Outcome, on_test: Mapping[str, Any] | None = None) -> DomainTable:
    """Return the accuracies of one model: its held-out ones from `outcome`, and those on test if it has any."""
    on_test = on_test or {}
    dev, test = outcome.get("dev_per_domain", {}), on_test.get("per_domain", {})
    pooled = on_test.get("pooled_domains", []) if len(test) > 1 else []
    domains = [(f"{it} (pooled on test)" if it in pooled else it, dev.get(it), test.get(it)) for it in dev | test]
    means, remark = [], ""
    if accuracies_differ(outcome, "dev") or accuracies_differ(on_test):
        names = {"mean over domains": "accuracy", "over rows": "accuracy_over_rows"}
        means = [(name, outcome.get(f"dev_{key}"), on_test.get(f"test_{key}")) for name, key in names.items()]
    if test and on_test["test_repeats"]:
        score = "mean over domains" if accuracies_differ(on_test) else "accuracy"
        remark = (
            f"{on_test['test_repeats']} of the {on_test['test_rows']} test rows repeat training rows, or nearly do. "
            f"Without them, the {score} is {percent(on_test['test_accuracy_without_repeats'])}."
        )
    if sharing := on_test.get("test_sharing_a_text"):
        remark += f" {sharing:,} of the {on_test['test_rows']:,} test rows have one text of a training row."
    scored, part = (on_test, "test") if test else (outcome, "dev")
    if labels := scored.get(f"{part}_per_label", {}):
        remark += " A row counts as right if all its labels are."
    return DomainTable(
        subject,
        domains,
        means,
        bool(test),
        remark.strip(),
        labels,
        scored.get(f"{part}_micro_f1"),
        scored.get(f"{part}_macro_f1"),
    )


def method_pictures(record: Record, chosen: Run) -> dict[str, bytes]:
    """Draw the share of pseudo-labels that were kept and the chosen training's σ, if the method has them."""
    from san_search.reports import plots

    pictures, runs = {}, plots.ranked(record)[-plots.MOST_LINES :]
    if any(KEPT.metric in run.history[-1] for run in runs):
        pictures["pseudo-labels"] = plots.png(plots.curves, runs, chosen, KEPT)
    if isinstance(histograms := chosen.outcome.get("sigma"), dict) and all(histograms.values()):
        pictures["sigma"] = plots.png(_sigma, histograms, (plots.GREY, plots.BLUE))
    return pictures


def _sigma(axes: "Axes", histograms: dict[str, list[tuple[float, int]]], colours: tuple[str, str]) -> None:
    for (moment, bins), colour in zip(histograms.items(), colours, strict=True):
        edges, counts = zip(*bins, strict=True)
        axes.bar(edges, counts, width=0.05, align="edge", color=colour, alpha=0.6, label=moment)
    axes.set(xlabel="log10 σ", ylabel="weights")
