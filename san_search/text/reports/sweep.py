"""A sweep of text classifiers."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain
from statistics import mean
from typing import Any

from san_search.analysis.sensitivity import Findings, base_runs
from san_search.record.dimensions import is_number
from san_search.record.record import Record
from san_search.reports.tables import Table
from san_search.reports.views.sweep import SweepView
from san_search.reports.views.view import Drawing, Page
from san_search.reports.words import percent, value
from san_search.text.reports.trainings import DomainTable, domain_columns, domain_table


class TextSweepView(SweepView):
    TEMPLATE_PACKAGES = ("san_search.text.reports",)
    further_columns = staticmethod(domain_columns)

    def page(self, record: Record) -> Page:
        from san_search.text.reports.plots import with_those_of_methods

        page = super().page(record)
        if not (chosen := page.values["chosen"]):
            return page
        return Page(with_those_of_methods(page.figures, record, chosen), page.values | {"domains": _of_base(record)})

    def tables(self, record: Record) -> dict[str, Table]:
        tables, findings = super().tables(record) | _of_base(record).tables(), Findings(record)
        for key, values in findings.design.grids.items():
            means = [
                _mean([run.outcome.get("dev_per_domain", {}) for run in runs]) for runs in findings.runs_along(key)
            ]
            if len(domains := list(dict.fromkeys(name for it in means for name in it))) > 1:
                each = list(zip(values, means, strict=True))
                tables[f"sensitivity-{key}-by-domain"] = Table(
                    f"Each domain's mean dev accuracy by {key}.",
                    [[key, *domains], *([value(it), *map(percent, map(own.get, domains))] for it, own in each)],
                    [{"value": it, "dev_accuracy": own} for it, own in each],
                )
        return tables

    def further_figures(self, record: Record, by_domain: bool) -> dict[str, Drawing]:
        from san_search.text.reports import plots

        if not by_domain:
            return {}
        findings = Findings(record)
        each = {key: list(chain(*findings.runs_along(key))) for key in findings.parameters}
        return {
            f"sensitivity-{key}-by-domain": partial(
                plots.by_domain, key=key, runs=runs, is_log=None, objective=self.objective
            )
            for key, runs in each.items()
            if runs
        }


def _of_base(record: Record) -> DomainTable:
    outcomes = [run.outcome for run in base_runs(record)]
    subject = f"the base, as the mean of its {len(outcomes)} training{'s' * (len(outcomes) != 1)}"
    return domain_table(subject, _mean(outcomes))


def _mean(each: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Average the numbers under each key, also within nested mappings."""
    found: dict[str, Any] = {}
    for key in dict.fromkeys(chain(*each)):
        values = [it[key] for it in each if key in it]
        if all(isinstance(it, Mapping) for it in values):
            found[key] = _mean(values)
        elif all(map(is_number, values)):
            found[key] = mean(values)
    return found
