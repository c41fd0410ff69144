"""A search: its trials, its winner, and the gain over the defaults."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

from san_search.analysis import words
from san_search.analysis.results import BlendSummary, Chosen, SearchSummary, Summary, keyed
from san_search.analysis.rows import row
from san_search.analysis.views.view import Logged, Page, Printed, View
from san_search.analysis.winner import best_baseline
from san_search.record.dimensions import numbers_of
from san_search.record.facts import Result
from san_search.record.record import Record, Run

#: In a record's folder: the assessment of the winner's held-out predictions.
MISTAKES = "mistakes.json"


class SearchView(View[SearchSummary]):
    TEMPLATE = "search.html"

    @staticmethod
    def complete(summary: Summary, record: Record) -> SearchSummary:
        """While a search is being extended, the result of its earlier end no longer speaks for it."""
        trials, facts = record.runs["trial"], record.facts
        result = facts.get("result") if summary["state"] == "finished" else None
        leader = max((run for run in trials if run.state == "COMPLETE"), key=record.merit, default=None)
        best = trials[result["trial"]] if result else leader
        baseline = best_baseline(record) if result and result["baseline"] else None
        blend = _blend(record) if result and "blend" in facts else None
        return {
            **summary,
            "trials": [row(record, run) for run in trials],
            "confirmations": [row(record, run) for run in record.runs["confirmation"]],
            "best": _best(record, best, baseline, result) if best else None,
            "gain": result["gain"] if result else None,
            "candidates": result["candidates"] if result else [],
            "baseline": _chosen(record, baseline, baseline.key) if baseline else None,
            "blend": blend,
            "leaderboard": facts.get("leaderboard", []) if result else [],
            "models_scored_on_test": sum(not key.startswith("baseline") for key in facts.get("test", {})),
            "at_edge": _edges(record, best) if result and best and not blend else [],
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
        if summary["blend"]:
            return [f"Of {count}, the model is {self._blend()}.", f"{self._blend_on_test(best)}."]
        if best.get("kind") == "baseline":
            trial = summary["trials"][best["number"]]
            return [
                f"The linear baseline won against {count}.",
                f"Its {label} is {show(best['score'])}{self._beyond_the_search(best)}.",
                f"The best trial was {trial['number']}{values}, and its {label} is {show(trial['score'])}.",
            ]
        return [
            f"Of {count}, trial {best['number']} won{values}.",
            f"Its {label} is {show(best['score'])}{self._beyond_the_search(best)}.",
            f"{self._is_the_gain_real()}Gain over the defaults: {self.gain()}.",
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
        found = [words.at_edge(key, best["params"][key]) for key in self.summary["at_edge"] if best]
        if best and self.winner and best.get("learnt") is False:
            return [words.not_learnt("the model")]
        if best and self.winner and self.summary["trials"][best["number"]].get("learnt") is False:
            return [f"the best trial, {best['number']}, has not learnt anything, so the model is the linear baseline"]
        return found

    def finalists(self) -> list[list[object]]:
        lines: list[list[object]] = []
        for each in self.summary["candidates"]:
            trial, show = self.summary["trials"][each["trial"]], self.objective.show
            marks = " (defaults)" * (each["trial"] == 0) + " (best)" * (
                each["trial"] == (self.winner or {}).get("number")
            )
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
        columns[f"{objective.label} "] = [objective.show(trial["score"]) for trial in shown]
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
        from san_search.analysis import plots
        from san_search.analysis.assessment_page import section
        from san_search.analysis.importance import importances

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
        mistakes = None
        if self.winner and (path := record.folder / MISTAKES).exists():
            stored = json.loads(path.read_bytes())
            mistakes = section(stored["assessment"], stored["mislabelled"])
        return Page(pictures, {"chosen": chosen, "importances": importances(record), "mistakes": mistakes})

    def logged(self, record: Record) -> Logged:
        best, baseline, gain = self.winner, self.summary["baseline"], self.summary["gain"]
        assert best
        scores = [name for name in best if name in ("score", "dev_accuracy", "dev_macro_f1")]
        metrics: dict[tuple[str, ...], Any] = {(f"winner_{name}",): keyed(best, name) for name in scores}
        metrics |= {(name,): keyed(best, name) for name in best if name.startswith("test_") and "interval" not in name}
        metrics |= {("test_accuracy_by_domain", name): it for name, it in best.get("per_domain", {}).items()}
        metrics |= {("linear_test_accuracy",): baseline["test_accuracy"]} if baseline else {}
        metrics |= {(f"gain_{name}",): dict(gain)[name] for name in ("mean", "low", "high")} if gain else {}
        tags = {f"best.{key}": str(value) for key, value in best["params"].items()} | {
            "best_trial": str(best["number"])
        }
        tags |= {"model": best["model"], "model_key": Path(best["model"]).name} if best["model"] else {}
        members = self.summary["blend"]["members"] if self.summary["blend"] else []
        marks = {f"trial-{it['trial']}": "in the winning blend" for it in members if len(members) > 1}
        marks = marks or {tags["model_key"] if best["kind"] == "baseline" else f"trial-{best['number']}": "winner"}
        sigma = record.runs["trial"][best["number"]].outcome.get("sigma")
        return Logged(metrics, tags, {"sigma_histogram.json": json.dumps(sigma)} if sigma else {}, best["model"], marks)

    def _beyond_the_search(self, best: Chosen) -> str:
        """The search's own score chose the winner, and so flatters it."""
        if "test_rows" not in best:
            fresh = self.repeated.get(best["number"])
            return "" if fresh is None else f" in the search, and {self.objective.show(fresh)} on fresh seeds"
        if not best["test_rows"]:
            return ", and there are no test rows"
        baseline = self.summary["baseline"] if best.get("kind") != "baseline" else None
        beside = f", beside {self._on_test(baseline)} for a linear model" if baseline else ""
        return f", and on test it has {self._on_test(best)}{beside}"

    def _is_the_gain_real(self) -> str:
        found = self.summary["gain"]
        if not found or found["low"] is None:
            return ""
        if found["shown"]:
            return "It is better than the defaults by more than noise explains. "
        return "It is not shown to be better than the defaults, so they would do as well. "

    def _blend(self) -> str:
        blend = self.summary["blend"]
        assert blend
        members = [f"{it['trial']} ({it['share']:.0%})" for it in blend["members"]]
        made = (
            f"a blend of trials {', '.join(members)}"
            if len(members) > 1
            else f"trial {blend['members'][0]['trial']} alone"
        )
        how = "by cross-validation" if blend["validation"] == "cross" else "on dev"
        return f"{made}, chosen {how} and refitted on all labelled rows that are not test"

    def _blend_on_test(self, best: Chosen) -> str:
        """The held-out scores chose the blend, so they are not given as its quality."""
        if not best["test_rows"]:
            return "There are no test rows, and the held-out scores flatter the model that they chose"
        metric = self.objective.label.removeprefix("dev ")
        return f"Its {metric} on test is {self._on_test(best)}{words.interval(best) * (metric == 'accuracy')}"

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
        trial = f"trial {best['number']}{' (the defaults)' * (not best['number'])}  {words.assignments(best['params'])}"
        if summary["blend"]:
            yield "best", self._blend()
        elif best.get("kind") == "baseline":
            yield from (("best", "the linear baseline"), ("best trial", trial))
        else:
            yield "best", trial
        if "test_rows" in best:
            yield from words.test_scores(best, objective.metric, ["test"] if summary["blend"] else ["dev", "test"])
        else:
            yield objective.label, objective.show(best["score"]) + self._beyond_the_search(best)
        if summary["models_scored_on_test"] > 1:
            yield "", f"{summary['models_scored_on_test']} winners have been scored on test, as the search was extended"
        if (baseline := summary["baseline"]) and best.get("kind") != "baseline":
            yield (
                "linear model",
                f"{objective.label} {objective.show(baseline['score'])}, {self._on_test(baseline)} on test",
            )
        if not summary["blend"]:
            yield "gain", self.gain()
        if model := best["model"]:
            yield "model", model


def _best(record: Record, trial: Run, baseline: Run | None, result: Result | None) -> Chosen:
    """The number and the values are the best trial's. The scores and the model are the winner's."""
    key = result and result.get("winner", trial.key)
    if baseline and key == baseline.key:
        return _chosen(record, baseline, key) | {"number": trial.number, "params": trial.params}
    return _chosen(record, trial, key)


def _chosen(record: Record, run: Run, key: str | None) -> Chosen:
    """`key` is that of its published model."""
    found = {**row(record, run), "model": None, "kind": (key or run.key).partition("-")[0]}
    if key and (scores := record.facts.get("test", {}).get(key)):
        found |= {"dev_per_domain": run.outcome["dev_per_domain"], **scores, "model": str(record.model(key))}
    elif "dev_accuracy" in found:
        found["test_accuracy"] = None
    return cast(Chosen, found)


def _blend(record: Record) -> BlendSummary:
    trials, blend = record.facts["blend"]["trials"], record.facts["blend"]["blend"]
    whole = sum(member["weight"] for member in blend["members"])
    return {
        "members": [
            {"trial": trial, "share": member["weight"] / whole, "added": member["added"]}
            for trial, member in zip(trials, blend["members"], strict=True)
        ],
        "validation": record.spec.settings["validation"],
        "score": blend["score"],
        "rows": blend["rows"],
    }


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
