"""A sweep: a verdict and advice for each hyperparameter and each pair."""

from collections.abc import Callable
from functools import partial
from typing import Any

from san_search.analysis.sensitivity import Findings, repeats_begun, tolerance_of
from san_search.record.record import Record
from san_search.reports import words
from san_search.reports.advice import advised_findings
from san_search.reports.results import Summary, SweepSummary
from san_search.reports.rows import row
from san_search.reports.views.sweep_tables import SweepTables
from san_search.reports.views.view import Drawing, Logged, Page, Printed
from san_search.support.settings import Settings

OF_A_PAIR = {
    "matters": " act together.",
    "flat": " act independently, within {}.",
    "unclear": " may or may not act together.",
}


class SweepView(SweepTables):
    TEMPLATE = "sweep.html"

    @staticmethod
    def complete(summary: Summary, record: Record) -> SweepSummary:
        facts = record.facts
        parameters, pairs = advised_findings(record) if "seeds" in facts else ({}, {})
        return {
            **summary,
            "seeds": repeats_begun(record)
            if facts.get("looks") or summary["state"] == "finished"
            else facts.get("seeds", 0),
            "tolerance": tolerance_of(record),
            "parameters": parameters,
            "pairs": pairs,
            "runs": [row(record, run) for run in record],
            "changes": facts.get("changes"),
        }

    def answer(self) -> list[str]:
        summary, groups = self.summary, dict[str, list[str]](matters=[], flat=[], unclear=[])
        for key, found in summary["parameters"].items():
            is_own = found["verdict"] == "flat" and found["tolerance"] != summary["tolerance"]
            groups[found["verdict"]].append(
                key + f" (only within {self.objective.amount(found['tolerance'])})" * is_own
            )
        matters, flat, unclear = (", ".join(names) for names in groups.values())
        on, tolerance = f"{self.objective.label} on {summary['data']}", self.objective.amount(summary["tolerance"] or 0)
        return [
            f"What matters to {on}: {matters}." if matters else f"No hyperparameter was shown to matter to {on}.",
            f"Flat, with any effect under {tolerance}: {flat}."
            if flat
            else f"None was shown to be flat within {tolerance}.",
            f"Unclear with {summary['seeds']} seeds: {unclear}." if unclear else "No hyperparameter is left unclear.",
            *(
                " and ".join(it["hyperparameters"])
                + OF_A_PAIR[it["verdict"]].format(self.objective.amount(it["tolerance"]))
                for it in summary["pairs"].values()
            ),
        ]

    def base(self) -> Settings:
        return {key: found["base"] for key, found in self.summary["parameters"].items()}

    def warnings(self) -> list[str]:
        parameters = self.summary["parameters"]
        return [words.at_edge(key, found["recommended"]) for key, found in parameters.items() if found["at_edge"]]

    def printed(self, listed: int) -> Printed:
        summary = self.summary
        rows = [
            [name, it["verdict"], it["advice"] + self.store_flags * (it["command"] or "").startswith("san-search")]
            for name, it in self.findings.items()
        ]
        seeds = {found["seeds"] for found in self.findings.values()}
        count = f"up to {summary['seeds']}" if len(seeds) > 1 else summary["seeds"]
        facts = [("trainings", f"{summary['trainings']} with {count} seeds")]
        if failed := [run for run in summary["runs"] if run["reason"]]:
            facts.append(("failed", f"{len(failed)}, the first with: {failed[0]['reason']}"))
        if summary["changes"]:
            facts += [("changes", line) for line in words.changes(summary["changes"])]
        return Printed([[["hyperparameter", "verdict", "advice"], *rows]], facts=facts)

    def page(self, record: Record) -> Page:
        """Draw each hyperparameter and each pair, and mark the first training at the base."""
        from san_search.reports import plots, sweep_plots

        complete = [run for run in record if run.state == "COMPLETE"]
        if not (chosen := min(complete, key=lambda run: run.place["varied"] is not None, default=None)):
            return Page({}, {"chosen": None})
        findings, figures = Findings(record), dict[str, Drawing]()

        def add(figure: str, draw: Callable[..., None], **arguments: Any) -> None:
            figures[figure] = partial(draw, objective=self.objective, **arguments)

        for key, found in findings.parameters.items():
            add(f"sensitivity-{key}", sweep_plots.sensitivity, key=key, found=found, runs=findings.runs_along(key))
        for name, pair in findings.pairs.items():
            add(f"pair-{name}", sweep_plots.pair_scores, found=pair)
            add(f"interaction-{name}", sweep_plots.pair_interactions, found=pair)
        if history := self.history(record):
            add("occurrences", sweep_plots.score_over_time, history=history)
            for name, each in findings.all.items():
                tolerance = each["tolerance"]
                add(
                    f"occurrences-{name}", sweep_plots.effect_over_time, name=name, history=history, tolerance=tolerance
                )
        return Page(figures | plots.of_trainings(record, chosen), {"chosen": chosen})

    def logged(self, record: Record) -> Logged:
        # MLflow takes no comma in a name.
        named, tags = {name.replace(",", " and "): it for name, it in self.findings.items()}, dict[str, str]()
        for name, it in named.items():
            tags |= {f"verdict.{name}": it["verdict"], f"advice.{name}": it["advice"]}
        for key, found in self.summary["parameters"].items():
            tags[f"best.{key}"] = str(found["recommended"]) if found["verdict"] == "matters" else "none shown"
        if changes := self.summary["changes"]:
            tags |= {"compared_with": changes["previous"], "changed": str(changes["changed"]).lower()}
            tags["changes"] = "; ".join(words.changes(changes))[:4000]
        return Logged({("effect", key): found["effect"] for key, found in named.items()}, tags)
