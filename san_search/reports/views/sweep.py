"""A sweep: a verdict and advice for each hyperparameter."""

from collections.abc import Iterator

from san_search.analysis.sensitivity import repeats_begun, tolerance_of
from san_search.record.record import Record
from san_search.reports import words
from san_search.reports.advice import advised_findings
from san_search.reports.results import Summary, SweepSummary
from san_search.reports.rows import row
from san_search.reports.views.view import Logged, Page, Printed, View


class SweepView(View[SweepSummary]):
    TEMPLATE = "sweep.html"

    @staticmethod
    def complete(summary: Summary, record: Record) -> SweepSummary:
        facts = record.facts
        return {
            **summary,
            "seeds": repeats_begun(record)
            if facts.get("looks") or summary["state"] == "finished"
            else facts.get("seeds", 0),
            "tolerance": tolerance_of(record),
            "parameters": advised_findings(record) if "seeds" in facts else {},
            "runs": [row(record, run) for run in record],
            "changes": facts.get("changes"),
        }

    def answer(self) -> list[str]:
        summary, groups = self.summary, dict[str, list[str]](matters=[], flat=[], unclear=[])
        for key, found in summary["parameters"].items():
            groups[found["verdict"]].append(key)
        matters, flat, unclear = (", ".join(names) for names in groups.values())
        on, tolerance = f"{self.objective.label} on {summary['data']}", self.objective.amount(summary["tolerance"] or 0)
        return [
            f"What matters to {on}: {matters}." if matters else f"No hyperparameter was shown to matter to {on}.",
            f"Flat, with any effect under {tolerance}: {flat}."
            if flat
            else f"None was shown to be flat within {tolerance}.",
            f"Unclear with {summary['seeds']} seeds: {unclear}." if unclear else "None is left unclear.",
        ]

    def warnings(self) -> list[str]:
        parameters = self.summary["parameters"]
        return [words.at_edge(key, found["recommended"]) for key, found in parameters.items() if found["at_edge"]]

    def printed(self, listed: int) -> Printed:
        summary = self.summary
        rows = [[key, found["verdict"], found["advice"]] for key, found in summary["parameters"].items()]
        seeds = {found["seeds"] for found in summary["parameters"].values()}
        count = f"up to {summary['seeds']}" if len(seeds) > 1 else summary["seeds"]
        facts = [("trainings", f"{summary['trainings']} with {count} seeds")]
        if failed := [run for run in summary["runs"] if run["reason"]]:
            facts.append(("failed", f"{len(failed)}, the first with: {failed[0]['reason']}"))
        if summary["changes"]:
            facts += [("changes", line) for line in words.changes(summary["changes"])]
        return Printed([[["hyperparameter", "verdict", "advice"], *rows]], facts=facts)

    def means(self, key: str) -> Iterator[list[str]]:
        """Yield a line for each value of a hyperparameter."""
        found, number = self.summary["parameters"][key], self.objective.number
        for point in found["points"]:
            mean, versus, is_base = (
                self.objective.show(point["mean"]),
                point["versus_base"],
                point["value"] == found["base"],
            )
            if point["low"] is not None and point["high"] is not None:
                mean += f" ({self.objective.show(point['low'])} to {self.objective.show(point['high'])})"
            apart = f"{number(versus['mean'], '+')} ± {number((versus['high'] - versus['low']) / 2)}" if versus else ""
            troubles = "".join(f", {point[how]} {how}" for how in ("collapsed", "failed") if point[how])
            yield [words.value(point["value"]), mean, "base" if is_base else apart, f"{point['repeats']}{troubles}"]

    def page(self, record: Record) -> Page:
        """Draw each hyperparameter's means, and mark the first training at the base."""
        from san_search.reports import plots

        complete = [run for run in record if run.state == "COMPLETE"]
        if not (chosen := min(complete, key=lambda run: run.place["varied"] is not None, default=None)):
            return Page({}, {"chosen": None})
        pictures = {
            f"sensitivity-{key}": plots.png(plots.sensitivity, key, found, self.objective)
            for key, found in self.summary["parameters"].items()
        }
        return Page(pictures | plots.of_trainings(record, chosen), {"chosen": chosen})

    def logged(self, record: Record) -> Logged:
        parameters, tags = self.summary["parameters"], dict[str, str]()
        for key, found in parameters.items():
            tags[f"verdict.{key}"] = found["verdict"]
            tags[f"best.{key}"] = str(found["recommended"]) if found["verdict"] == "matters" else "none shown"
            tags[f"advice.{key}"] = found["advice"]
        if changes := self.summary["changes"]:
            tags |= {"compared_with": changes["previous"], "changed": str(changes["changed"]).lower()}
            tags["changes"] = "; ".join(words.changes(changes))[:4000]
        return Logged({("effect", key): found["effect"] for key, found in parameters.items()}, tags)
