"""A search as tables, as a page and as MLflow's parent run."""

from typing import Any

from san_search.record.record import Record
from san_search.record.winner import winner_of
from san_search.reports import words
from san_search.reports.results import Pairing, Row, SearchSummary, Summary
from san_search.reports.search_summary import search_summary
from san_search.reports.tables import Table
from san_search.reports.views.search_sentences import SearchSentences
from san_search.reports.views.view import Logged, Page, Printed
from san_search.support.nesting import nested
from san_search.support.settings import Settings


class SearchView(SearchSentences):
    TEMPLATE = "search.html"

    @staticmethod
    def complete(summary: Summary, record: Record) -> SearchSummary:
        return search_summary(summary, record)

    @staticmethod
    def paired(first: Record, other: Record, comparisons: int) -> Pairing:
        """Compare another search's winner with that of the first search, which is of this view's task."""
        return {"unpaired": "the first search has no stored answers for test rows"}

    def settings(self, record: Record) -> dict[str, Settings]:
        if not (winner := self.winner and winner_of(record)):
            return super().settings(record)
        return {run.key: nested(record.settings_of(run)) for run in winner.runs(record)}

    def finalists(self) -> list[list[object]]:
        """Return the headings, and a line for each trial that was confirmed."""
        lines: list[list[object]] = [["trial", "in the search", "repeated", "repeats", "values"]]
        for each in self.summary["candidates"]:
            trial, show = self.summary["trials"][each["trial"]], self.objective.show
            name = str(each["trial"]) if each["trial"] else "0 (defaults)"
            if each["trial"] == self.summary["best_trial"]:
                name += " (best)"
            scores = [show(trial["score"]), show(each["mean"]), each["repeats"]]
            lines.append([name, *scores, words.assignments(trial["params"])])
        return lines

    def front(self) -> list[list[str]]:
        """Return the front as a table that begins with its headings."""
        lines = [
            [str(it["number"]), *(f"{score:.4g}" for score in it["scores"].values()), words.assignments(it["params"])]
            for it in self.summary["front"]
        ]
        return [["on the front", *self.summary["front"][0]["scores"], "values"], *lines]

    def members(self) -> list[list[str]]:
        """Return the headings, and a line for each member of the blend."""
        blend, trials, show = self.summary["blend"], self.summary["trials"], self.objective.show
        return [["trial", "weight", self.objective.label, "values"]] + [
            [
                str(it["trial"]),
                f"{it['share']:.0%}",
                show(trials[it["trial"]]["score"]),
                words.assignments(it["params"]),
            ]
            for it in (blend["members"] if blend else [])
        ]

    def printed(self, listed: int) -> Printed:
        summary, objective, repeated = self.summary, self.objective, self.repeated
        ranked = sorted(summary["trials"], key=self._rank)
        shown = [trial for place, trial in enumerate(ranked) if place < listed or trial["number"] in repeated]
        columns: dict[str, list[object]] = {"trial": [trial["number"] for trial in shown]}
        columns["state"] = list(map(_state, shown))
        # The space keeps a user's metric apart from another column of the same name.
        columns[f"{objective.label} "] = [
            objective.show(trial["score"]) + (" when stopped" if trial["state"] == "PRUNED" else "") for trial in shown
        ]
        if any("lead" in trial for trial in shown):
            columns["on the same rows"] = [objective.amount(it["lead"], "+") if "lead" in it else "" for it in shown]
        if not summary["blend"]:
            columns["repeated"] = [
                objective.show(repeated[it["number"]]) if it["number"] in repeated else "" for it in shown
            ]
        # With conditions, most cells of a column for each hyperparameter would be empty.
        is_ragged = any(it["params"].keys() != summary["space"].keys() for it in shown if "user_attrs" in it)
        if is_ragged or any("when" in dimension for dimension in summary["space"].values()):
            values = {"values": [words.assignments(trial["params"]) for trial in shown]}
        else:
            values = {
                key: [words.value(it["params"][key]) if key in it["params"] else "" for it in shown]
                for key in summary["space"]
            }
        trials = [[*map(str.strip, columns), *values], *zip(*columns.values(), *values.values(), strict=True)]
        return Printed([trials, *([self.front()] if summary["front"] else [])], facts=list(self.facts()))

    def page(self, record: Record) -> Page:
        """Draw the trials, with the best one marked."""
        from san_search.analysis.importance import importances
        from san_search.reports import plots, search_plots

        if (number := self.summary["best_trial"]) is None:
            return Page({}, {"chosen": None})
        chosen = record.runs["trial"][number]
        figures = search_plots.of_search(record, chosen) | plots.of_trainings(record, chosen)
        return Page(figures, {"chosen": chosen, "importances": importances(record)})

    def tables(self, record: Record) -> dict[str, Table]:
        from san_search.analysis.importance import importances

        summary, label, shares = self.summary, self.objective.label, importances(record)
        trials = sorted(summary["trials"], key=self._rank)
        lines = [
            [it["number"], _state(it).lower(), self.objective.show(it["score"]), words.assignments(it["params"])]
            for it in trials
        ]
        tables = {
            "trials": Table(
                f"The trials on {summary['data']}, best first. The best of many is partly the best by chance.",
                [["trial", "state", label, "values"], *lines],
                trials,
            ),
            "importances": Table(
                "The hyperparameters' importances by fANOVA, which add up to 1 even where all differences are noise.",
                [["hyperparameter", "importance"], *([key, f"{it:.2f}"] for key, it in shares.items())],
                [{"hyperparameter": key, "importance": it} for key, it in shares.items()],
            ),
        }
        if summary["confirmations"]:
            caption = f"The finalists' {label} in the search and on fresh seeds. Gain over the defaults: {self.gain()}."
            records = [{**it, "params": summary["trials"][it["trial"]]["params"]} for it in summary["candidates"]]
            tables["finalists"] = Table(caption, self.finalists(), records)
        if blend := summary["blend"]:
            tables["members"] = Table("The members of the blend.", self.members(), blend["members"])
        if summary["front"]:
            tables["front"] = Table(
                "The trials that no other beats on every objective.", self.front(), summary["front"]
            )
        return tables

    def _rank(self, trial: Row) -> tuple[bool, float]:
        return _state(trial) != "COMPLETE", -trial.get("lead", self.objective.merit(trial["score"]))

    def logged(self, record: Record) -> Logged:
        best, winner = self.winner, winner_of(record)
        assert best and winner
        metrics: dict[tuple[str, ...], Any] = {("winner_score",): best["score"]}
        metrics |= {(f"gain_{name}",): dict(winner.gain or {}).get(name) for name in ("mean", "low", "high")}
        metrics["cost",] = self.summary["cost"]
        runs, tags = winner.runs(record), dict[str, str](winner_kind=winner.kind)
        if front := self.summary["front"]:
            tags["front"] = " ".join(str(it["number"]) for it in front)
        for run in runs:
            prefix = f"best.{run.key}" if len(runs) > 1 else "best"
            tags |= {f"{prefix}.{key}": str(value) for key, value in run.params.items()}
        if best["number"] is not None:
            tags["best_trial"] = str(best["number"])
        marks = {run.key: "in the winning blend" if len(runs) > 1 else "winner" for run in runs}
        return Logged(metrics, tags, model_key=winner.key if best["model"] else None, marks=marks)


def _state(trial: Row) -> str:
    return "RULED OUT" if trial.get("feasible") is False else trial["state"]
