"""What the reports of searches and sweeps both show of text classifiers: the scores by domain and by label."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from san_search.record.record import Run
from san_search.reports.tables import Table
from san_search.reports.words import percent
from san_search.support.objective import Outcome
from san_search.text.reports.words import accuracies_differ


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

    def tables(self) -> dict[str, Table]:
        parts = ["held-out", "test"][: 1 + self.has_test]
        accuracies = [(name, scores[: len(parts)]) for name, *scores in (*self.domains, *self.means)]
        by_domain = Table(
            f"The accuracy of {self.subject}. {self.remark}".strip(),
            [["domain", *parts], *([name, *map(percent, scores)] for name, scores in accuracies)],
            [{"domain": name} | dict(zip(parts, scores, strict=True)) for name, scores in accuracies],
        )
        return {"domains": by_domain, "labels": label_table(f"Each label's {parts[-1]} scores.", self.labels)}


def label_table(caption: str, labels: Mapping[str, Mapping[str, Any]]) -> Table:
    lines = [
        [name, *(percent(it[key]) for key in ("f1", "precision", "recall")), round(it["rows"])]
        for name, it in labels.items()
    ]
    records = [{"label": name, **it} for name, it in labels.items()]
    return Table(caption, [["label", "F1", "precision", "recall", "rows"], *lines], records)


def domain_columns(run: Run) -> dict[str, float]:
    return {f"dev_accuracy_by_domain/{name}": it for name, it in run.outcome.get("dev_per_domain", {}).items()}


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
