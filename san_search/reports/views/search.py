"""A search as tables, as a page and as MLflow's parent run."""

import json
from pathlib import Path
from typing import Any

from san_search.record.record import Record
from san_search.reports import words
from san_search.reports.results import keyed
from san_search.reports.search_summary import search_summary
from san_search.reports.views.search_sentences import SearchSentences
from san_search.reports.views.view import Logged, Page, Printed

#: In a record's folder: the assessment of the winner's held-out predictions.
MISTAKES = "mistakes.json"


class SearchView(SearchSentences):
    TEMPLATE = "search.html"
    complete = staticmethod(search_summary)

    def finalists(self) -> list[list[object]]:
        lines: list[list[object]] = []
        for each in self.summary["candidates"]:
            trial, show = self.summary["trials"][each["trial"]], self.objective.show
            is_best = self.winner is not None and each["trial"] == self.winner["number"]
            marks = " (defaults)" * (each["trial"] == 0) + " (best)" * is_best
            scores = [show(trial["score"]), show(each["mean"]), each["repeats"]]
            lines.append([f"{each['trial']}{marks}", *scores, words.assignments(trial["params"])])
        return lines

    def standings(self) -> list[list[str]]:
        """The leaderboard as a table with its headings."""
        objective, blend = self.objective, self.summary["blend"]
        headings = ["family", "best", "held-out score", "rows", "to train", "to predict 1,000"]
        lines = [headings + ["in the blend"] * bool(blend)]
        for it in self.summary["leaderboard"]:
            costs = map(words.seconds, (it["train_seconds"], it["predict_seconds"]))
            best = f"trial {it['number']}" if it["role"] == "trial" else it["role"]
            share = "" if it["share"] is None else f"{it['share']:.0%} of the weight"
            added = f", {objective.amount(it['added'], '+')}" if it["added"] else ""
            lines.append([it["family"], best, objective.show(it["score"]), f"{it['rows'] or 0:,}", *costs])
            lines[-1] += [share + added] * bool(blend)
        return lines if len(lines) > 1 else []

    def printed(self, listed: int) -> Printed:
        summary, objective, repeated = self.summary, self.objective, self.repeated
        ranked = sorted(summary["trials"], key=lambda it: (it["state"] != "COMPLETE", -objective.merit(it["score"])))
        shown = [trial for place, trial in enumerate(ranked) if place < listed or trial["number"] in repeated]
        columns: dict[str, list[object]] = {"trial": [trial["number"] for trial in shown]}
        columns["state"] = [trial["state"] for trial in shown]
        # A user's metric may be called like another column.
        columns[f"{objective.label} "] = [
            objective.show(trial["score"]) + (" when stopped" if trial["state"] == "PRUNED" else "") for trial in shown
        ]
        if not summary["blend"]:
            columns["repeated"] = [
                objective.show(repeated.get(it["number"])) * (it["number"] in repeated) for it in shown
            ]
        # With conditions, most cells of a column for each hyperparameter would be empty.
        if any("when" in dimension for dimension in summary["space"].values()):
            values = {"values": [words.assignments(trial["params"]) for trial in shown]}
        else:
            values = {
                key: [words.value(it["params"][key]) if key in it["params"] else "" for it in shown]
                for key in summary["space"]
            }
        trials = [[*map(str.strip, columns), *values], *zip(*columns.values(), *values.values(), strict=True)]
        return Printed([trials, *filter(None, [self.standings()])], facts=list(self._facts()))

    def page(self, record: Record) -> Page:
        from san_search.analysis.importance import importances
        from san_search.reports import plots
        from san_search.text.evaluation.assessment_page import section

        chosen = record.runs["trial"][best["number"]] if (best := self.summary["best"]) else None
        runs, pictures = [run for run in record.runs["trial"] if run.score is not None], {}
        for key, dimension in record.spec.space.items() if chosen else ():
            # In a space with conditions, most hyperparameters belong to a few trials.
            having = [run for run in runs if key in run.params]
            if len(having) == len(runs) or len({run.params[key] for run in having}) > 2:
                pictures[f"sensitivity-{key}"] = plots.png(
                    plots.against_value, key, dimension, having, chosen, self.objective
                )
        pictures |= plots.of_trainings(record, chosen) if chosen else {}
        mistakes = unquoted = None
        if self.winner and (path := record.folder / MISTAKES).exists():
            stored = json.loads(path.read_bytes())
            found = stored["assessment"], stored["mislabelled"], stored["checked"]
            mistakes, unquoted = section(*found), section(*found, with_texts=False)
        values = {"chosen": chosen, "importances": importances(record), "mistakes": mistakes}
        return Page(pictures, values, {"mistakes": unquoted})

    def logged(self, record: Record) -> Logged:
        best, baseline, gain = self.winner, self.summary["baseline"], self.summary["gain"]
        assert best
        scores = [name for name in best if name in ("score", "dev_accuracy", "dev_accuracy_over_rows", "dev_macro_f1")]
        metrics: dict[tuple[str, ...], Any] = {(f"winner_{name}",): keyed(best, name) for name in scores}
        blend = self.summary["blend"]
        if blend and len(blend["members"]) > 1:
            # The held-out scores in `best` are those of the first member alone.
            metrics = {(f"winner_{name}",): blend["score"] for name in ("score", self.objective.metric)}
        metrics |= {(name,): keyed(best, name) for name in best if name.startswith("test_") and "interval" not in name}
        metrics |= {("test_accuracy_by_domain", name): it for name, it in best.get("per_domain", {}).items()}
        metrics |= {("linear_test_accuracy",): baseline["test_accuracy"]} if baseline else {}
        metrics |= {(f"gain_{name}",): dict(gain)[name] for name in ("mean", "low", "high")} if gain else {}
        tags = {f"best.{key}": str(value) for key, value in best["params"].items()} | {
            "best_trial": str(best["number"])
        }
        tags |= {"model": best["model"], "model_key": Path(best["model"]).name} if best["model"] else {}
        members = blend["members"] if blend else []
        marks = {f"trial-{it['trial']}": "in the winning blend" for it in members if len(members) > 1}
        marks = marks or {tags["model_key"] if best["kind"] == "baseline" else f"trial-{best['number']}": "winner"}
        sigma = record.runs["trial"][best["number"]].outcome.get("sigma")
        return Logged(metrics, tags, {"sigma_histogram.json": json.dumps(sigma)} if sigma else {}, best["model"], marks)
