"""A search: its trials, its winner, and the gain over the defaults."""

import json
import math
from collections.abc import Iterator
from typing import cast

from san_search.analysis import words
from san_search.analysis.results import Chosen, SearchSummary, Summary, keyed
from san_search.analysis.rows import row
from san_search.analysis.views.view import Logged, Page, Printed, View
from san_search.record.dimensions import numbers_of
from san_search.record.record import Record, Run


class SearchView(View[SearchSummary]):
    TEMPLATE = "search.html"

    @staticmethod
    def complete(summary: Summary, record: Record) -> SearchSummary:
        """While a search is being extended, the result of its earlier end no longer speaks for it."""
        trials, facts = record.runs["trial"], record.facts
        result = facts.get("result") if summary["state"] == "finished" else None
        leader = max((run for run in trials if run.state == "COMPLETE"), key=record.merit, default=None)
        best = trials[result["trial"]] if result else leader
        return {
            **summary,
            "trials": [row(record, run) for run in trials],
            "confirmations": [row(record, run) for run in record.runs["confirmation"]],
            "best": _chosen(record, best, bool(result)) if best else None,
            "gain": result["gain"] if result else None,
            "candidates": result["candidates"] if result else [],
            "baseline": _chosen(record, record.runs["baseline"][0], True) if result and result["baseline"] else None,
            "models_scored_on_test": sum(key.startswith("trial") for key in facts.get("test", {})),
            "at_edge": _edges(record, best) if result and best else [],
        }

    @property
    def winner(self) -> Chosen | None:
        return self.summary["best"] if self.summary["state"] == "finished" else None

    @property
    def repeated(self) -> dict[int, float | None]:
        """Each finalist's mean on fresh seeds."""
        return {each["trial"]: each["mean"] for each in self.summary["candidates"] if each["repeats"]}

    def answer(self) -> list[str]:
        summary, show, label = self.summary, self.objective.show, self.objective.label
        best, count = summary["best"], f"{len(summary['trials'])} trials on {summary['data']}"
        if best is None or self.winner is None:
            leader = f"Trial {best['number']} leads, and its {label} is {show(best['score'])}." if best else None
            state = f"This search has not finished ({summary['state']}), and has {count}."
            return [state, leader or "No trial is complete.", "No winner has been picked."]
        values = f", with {words.assignments(best['params'])}" if best["params"] else ""
        return [
            f"Of {count}, trial {best['number']} won{values}.",
            f"Its {label} is {show(best['score'])}{self._beyond_the_search(best)}.",
            f"Gain over the defaults: {self.gain()}.",
        ]

    def gain(self) -> str:
        found, objective = self.summary["gain"], self.objective
        if found is None:
            return "unknown, because the defaults failed"
        if self.winner and self.winner["number"] == 0:
            return (
                "none shown, as the defaults won"
                if len(self.summary["trials"]) > 1
                else "none, as no other was trained"
            )
        mean = (
            objective.amount(found["mean"], "+") if objective.sign > 0 else f"{objective.amount(found['mean'])} lower"
        )
        if found["low"] is None or found["high"] is None:
            return f"none shown, as {mean} may be luck; an interval needs two repeats or more"
        low, high = (objective.number(end, "+" * (objective.sign > 0)) for end in (found["low"], found["high"]))
        figures = f"{mean} on fresh seeds (95% interval {low} to {high})"
        return figures if found["shown"] else f"none shown, at {figures}"

    def warnings(self) -> list[str]:
        best = self.summary["best"]
        return [words.at_edge(key, best["params"][key]) for key in self.summary["at_edge"] if best]

    def printed(self, listed: int) -> Printed:
        summary, objective, repeated = self.summary, self.objective, self.repeated
        ranked = sorted(summary["trials"], key=lambda it: (it["state"] != "COMPLETE", -objective.merit(it["score"])))
        rows = [
            [trial["number"], trial["state"], objective.show(trial["score"])]
            + [objective.show(repeated[trial["number"]]) if trial["number"] in repeated else ""]
            + [words.value(trial["params"].get(key, "")) for key in summary["space"]]
            for place, trial in enumerate(ranked)
            if place < listed or trial["number"] in repeated
        ]
        headings = ["trial", "state", objective.label, "repeated", *summary["space"]]
        return Printed([[headings, *rows]], facts=list(self._facts()))

    def page(self, record: Record) -> Page:
        from san_search.analysis import plots
        from san_search.analysis.importance import importances

        chosen = record.runs["trial"][best["number"]] if (best := self.summary["best"]) else None
        runs, pictures = [run for run in record.runs["trial"] if run.score is not None], {}
        for key, dimension in record.spec.space.items() if chosen else ():
            pictures[f"sensitivity-{key}"] = plots.png(
                plots.against_value, key, dimension, runs, chosen, self.objective
            )
        pictures |= plots.of_trainings(record, chosen) if chosen else {}
        return Page(pictures, {"chosen": chosen, "importances": importances(record)})

    def logged(self, record: Record) -> Logged:
        best, baseline, gain = self.winner, self.summary["baseline"], self.summary["gain"]
        assert best
        metrics = {(name,): keyed(best, name) for name in best if name.startswith("test_")}
        metrics |= {
            (f"winner_{name}",): keyed(best, name) for name in best if name in ("score", "dev_accuracy", "dev_macro_f1")
        }
        metrics |= {("test_accuracy_by_domain", name): it for name, it in best.get("per_domain", {}).items()}  # type: ignore[misc]
        metrics |= {("linear_test_accuracy",): baseline["test_accuracy"]} if baseline else {}
        metrics |= {(f"gain_{name}",): dict(gain)[name] for name in ("mean", "low", "high")} if gain else {}
        tags = {f"best.{key}": str(value) for key, value in best["params"].items()} | {
            "best_trial": str(best["number"])
        }
        sigma = record.runs["trial"][best["number"]].outcome.get("sigma")
        return Logged(dict(metrics), tags, {"sigma_histogram.json": json.dumps(sigma)} if sigma else {}, best["model"])

    def _beyond_the_search(self, best: Chosen) -> str:
        """The search's own score chose the winner, and so flatters it."""
        if "test_rows" not in best:
            fresh = self.repeated.get(best["number"])
            return "" if fresh is None else f" in the search, and {self.objective.show(fresh)} on fresh seeds"
        if not best["test_rows"]:
            return ", and there are no test rows"
        baseline = self.summary["baseline"]
        beside = f", beside {self._on_test(baseline)} for a linear model" if baseline else ""
        return f", and on test it has {self._on_test(best)}{beside}"

    def _on_test(self, chosen: Chosen) -> str:
        return self.objective.show(keyed(chosen, self.objective.metric.replace("dev", "test")))

    def _facts(self) -> Iterator[tuple[str, str]]:
        summary, objective, best = self.summary, self.objective, self.winner
        states = [trial["state"] for trial in summary["trials"]]
        yield "trials", ", ".join(f"{states.count(state)} {state}" for state in dict.fromkeys(sorted(states)))
        if failed := [trial for trial in summary["trials"] if trial["reason"]]:
            yield "first failure", f"trial {failed[0]['number']}: {failed[0]['reason']}"
        if best is None:
            return
        yield (
            "best",
            f"trial {best['number']}{' (the defaults)' * (not best['number'])}  {words.assignments(best['params'])}",
        )
        if "test_rows" in best:
            yield from words.test_scores(best, objective.metric)
        else:
            yield objective.label, objective.show(best["score"]) + self._beyond_the_search(best)
        if summary["models_scored_on_test"] > 1:
            yield "", f"{summary['models_scored_on_test']} winners have been scored on test, as the search was extended"
        if baseline := summary["baseline"]:
            yield (
                "linear model",
                f"{objective.label} {objective.show(baseline['score'])}, {self._on_test(baseline)} on test",
            )
        yield "gain", self.gain()
        if model := best["model"]:
            yield "model", model


def _chosen(record: Record, run: Run, published: bool) -> Chosen:
    found = {**row(record, run), "model": None}
    if published and (scores := record.facts.get("test", {}).get(run.key)):
        found |= {"dev_per_domain": run.outcome["dev_per_domain"], **scores, "model": str(record.model(run))}
    elif "dev_accuracy" in found:
        found["test_accuracy"] = None
    return cast(Chosen, found)


def _edges(record: Record, run: Run) -> list[str]:
    """The hyperparameters whose value lies in the outer twentieth of its range. The defaults were not searched for."""
    found = []
    for key, value in run.params.items() if run.number else ():
        dimension = record.spec.space[key]
        if len(values := set(numbers_of(dimension))) >= (3 if "choices" in dimension else 2):
            low, high, value = map(math.log if dimension.get("log") else float, (min(values), max(values), value))
            if not 0.05 < (value - low) / (high - low) < 0.95:
                found.append(key)
    return found
