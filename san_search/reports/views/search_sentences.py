"""A search's result in sentences, for the terminal, the report and MLflow alike."""

from collections.abc import Iterator

from san_search.reports import words
from san_search.reports.results import Chosen, SearchSummary, keyed
from san_search.reports.views.view import View


class SearchSentences(View[SearchSummary]):
    @property
    def winner(self) -> Chosen | None:
        return self.summary["best"] if self.summary["state"] == "finished" else None

    @property
    def repeated(self) -> dict[int, float | None]:
        """Each finalist's mean on fresh seeds."""
        return {each["trial"]: each["mean"] for each in self.summary["candidates"] if each["repeats"]}

    def answer(self) -> list[str]:
        summary, show, label = self.summary, self.objective.show, self.objective.label
        trials = len(summary["trials"])
        best, count = summary["best"], f"{trials} trial{'s' * (trials != 1)} on {summary['data']}"
        if best is None or self.winner is None:
            leader = f"Trial {best['number']} leads, and its {label} is {show(best['score'])}." if best else None
            state = f"This search has not finished ({summary['state']}), and has {count}."
            return [state, leader or "No trial is complete.", "No winner has been picked."]
        values = f", with {words.assignments(best['params'])}" if best["params"] else ""
        if summary["blend"]:
            return [
                f"Of {count}, the model is {self._blend()}.",
                f"{self._blend_on_test(best)}.",
                *words.both_accuracies(best),
            ]
        if best.get("kind") == "baseline":
            trial = summary["trials"][best["number"]]
            return [
                f"The linear baseline won against {count}.",
                f"Its {label} is {show(best['score'])}{self._beyond_the_search(best)}.",
                f"The best trial was {trial['number']}{values}."
                + (self._compared() or f" Its {label} is {show(trial['score'])}."),
                *words.both_accuracies(best),
            ]
        return [
            f"Of {count}, trial {best['number']} won{values}.",
            f"Its {label} is {show(best['score'])}{self._beyond_the_search(best)}.{self._compared()}",
            f"{self._is_the_gain_real()}Gain over the defaults: {self.gain()}.",
            *words.both_accuracies(best),
        ]

    def gain(self) -> str:
        found, objective = self.summary["gain"], self.objective
        if found is None:
            return "unknown, because the defaults did not run to their end"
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
        if best and best["kind"] == "baseline" and self.summary["trials"][best["number"]].get("learnt") is False:
            return [f"the best trial, {best['number']}, has not learnt anything, so the model is the linear baseline"]
        return found

    def _facts(self) -> Iterator[tuple[str, str]]:
        summary, objective, best = self.summary, self.objective, self.winner
        states = [trial["state"] for trial in summary["trials"]]
        yield "trials", ", ".join(f"{states.count(state)} {state}" for state in dict.fromkeys(sorted(states)))
        if failed := [trial for trial in summary["trials"] if trial["reason"]]:
            yield "first failure", f"trial {failed[0]['number']}: {failed[0]['reason']}"
        if best is None:
            return
        if unfinished := [f"trial {it['number']}" for it in summary["trials"] if it["state"] == "RUNNING"]:
            yield "unfinished", f"{', '.join(unfinished)}, for which the time ran out"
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
        if versus := self._versus_baseline():
            yield "compared", versus
        if not summary["blend"]:
            yield "gain", self.gain()
        if model := best["model"]:
            yield "model", model

    def _versus_baseline(self) -> str:
        """Return the scores that decided between the best trial and the baseline."""
        versus, best, show = self.summary["versus_baseline"], self.winner, self.objective.show
        if not versus or not best:
            return ""
        how = f"as the mean of {versus['repeats']} confirmations" if versus["repeats"] > 1 else "in one confirmation"
        own = f"trial {best['number']} has {show(versus['trial'])} {how if versus['repeats'] else 'in the search'}"
        return f"{own}, and the linear baseline {show(versus['baseline'])} on the same dev rows"

    def _compared(self) -> str:
        versus = self._versus_baseline()
        return f" In {self.objective.label}, {versus}." if versus else ""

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
        return "It is not shown to be better than the defaults, so they may do as well. "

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
        metric = self.objective.label.partition(" ")[2]
        return f"Its {metric} on test is {self._on_test(best)}{words.interval(best) * (metric == 'accuracy')}"

    def _on_test(self, chosen: Chosen) -> str:
        return self.objective.show(keyed(chosen, self.objective.metric.replace("dev", "test")))
