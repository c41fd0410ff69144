"""A search's result in sentences, for the terminal, the report and MLflow alike."""

import math
from collections.abc import Iterator

from san_search.reports import words
from san_search.reports.results import BlendSummary, Chosen, Row, SearchSummary
from san_search.reports.views.view import View


class SearchSentences(View[SearchSummary]):
    """A task's own view may override `BASELINE`, `scores_sentence`, `score_facts` and `describe_blend`."""

    #: What the task's baseline is called.
    BASELINE = "baseline"

    @property
    def winner(self) -> Chosen | None:
        return self.summary["best"] if self.summary["state"] == "finished" else None

    @property
    def best_trial(self) -> Row:
        assert self.summary["best_trial"] is not None
        return self.summary["trials"][self.summary["best_trial"]]

    @property
    def repeated(self) -> dict[int | None, float | None]:
        """Return each finalist's mean on fresh seeds, by its number."""
        return {each["trial"]: each["mean"] for each in self.summary["candidates"] if each["repeats"]}

    def answer(self) -> list[str]:
        summary, show, label = self.summary, self.objective.show, self.objective.label
        best, trials = summary["best"], len(summary["trials"])
        count = f"{trials} {'trial' if trials == 1 else 'trials'} on {summary['data']}"
        if best is None or self.winner is None:
            leader = f"Trial {best['number']} leads, and its {label} is {show(best['score'])}." if best else None
            state = f"This search has not finished ({summary['state']}), and has {count}."
            return [state, leader or "No trial is complete.", "No winner has been picked."]
        trial, scores, versus = self.best_trial, self.scores_sentence(best), self._versus_baseline()
        values = f", with {words.assignments(trial['params'])}" if trial["params"] else ""
        compared = f" In {label}, {versus}." if versus else ""
        gain = f"{self._is_the_gain_real()}Gain over the defaults: {self.gain()}."
        if blend := summary["blend"]:
            return [f"Of {count}, the model is {self.describe_blend(blend)}.", scores, gain]
        if best["kind"] == "baseline":
            compared = compared or f" Its {label} is {show(trial['score'])}."
            runner_up = f"The best trial was {trial['number']}{values}.{compared}"
            return [f"The {self.BASELINE} won against {count}.", scores, gain, runner_up]
        return [f"Of {count}, trial {best['number']} won{values}.", scores + compared, gain]

    def scores_sentence(self, best: Chosen) -> str:
        return f"Its {self.objective.label} is {self._score_and_fresh_mean(best)}."

    def score_facts(self, best: Chosen) -> Iterator[tuple[str, str]]:
        yield self.objective.label, self._score_and_fresh_mean(best)

    def describe_blend(self, blend: BlendSummary) -> str:
        if len(members := blend["members"]) == 1:
            return f"trial {members[0]['trial']} alone"
        return "a blend of trials " + ", ".join(f"{it['trial']} ({it['share']:.0%})" for it in members)

    def gain(self) -> str:
        """Return the words that follow "Gain over the defaults:"."""
        found, objective, trials = self.summary["gain"], self.objective, self.summary["trials"]
        if found is None and trials[0].get("feasible") is False:
            return "unknown, because the defaults break a constraint"
        if found is None and trials[0]["state"] != "COMPLETE":
            return "unknown, because the defaults did not run to their end"
        if found is None:
            return "unknown, because the search did not record it"
        if self.winner and self.winner["number"] == 0 and not found["shown"]:
            return "none shown, as the defaults won" if len(trials) > 1 else "none, as no other was trained"
        mean = (
            objective.amount(found["mean"], "+") if objective.sign > 0 else f"{objective.amount(found['mean'])} lower"
        )
        if found["low"] is None or found["high"] is None:
            return f"none shown, as {mean} may be chance; an interval needs two repeats or more"
        if {0, self.summary["best_trial"]} <= self._steady and math.isclose(found["low"], found["high"], rel_tol=1e-3):
            return f"{mean}, with scores that a fresh seed has left the same"
        low, high = (objective.number(end, "+" if objective.sign > 0 else "") for end in (found["low"], found["high"]))
        where = "on the rows that both held out" if self.summary["blend"] else "on fresh seeds"
        figures = f"{mean} {where} (95% interval {low} to {high})"
        return figures if found["shown"] else f"none shown, at {figures}"

    def cost(self) -> str:
        summary = self.summary
        budget = f" of {summary['budget']:g}" if summary["budget"] else ""
        spent = f"{summary['cost']:.1f}{budget} trainings of the defaults" + ", counted in time" * (
            summary["cost_in"] == "time"
        )
        flat = "; the later half of the trials added next to nothing, so more search is unlikely to pay"
        return spent + flat * summary["levelled_off"]

    def warnings(self) -> list[str]:
        commands = {
            key: command + (self.store_flags if command.startswith("san-search") else "")
            for key, command in self.summary["widening"].items()
        }
        return [
            words.at_edge(key, self.best_trial["params"][key], commands.get(key)) for key in self.summary["at_edge"]
        ]

    def facts(self) -> Iterator[tuple[str, str]]:
        """Yield the labelled lines that the terminal shows below the tables."""
        summary, best = self.summary, self.winner
        states = [trial["state"] for trial in summary["trials"]]
        yield "trials", ", ".join(f"{states.count(state)} {state}" for state in dict.fromkeys(sorted(states)))
        yield "cost", self.cost()
        if ruled_out := sum(trial.get("feasible") is False for trial in summary["trials"]):
            yield "constraints", f"{ruled_out} complete trials break them, and cannot win"
        if failed := [trial for trial in summary["trials"] if trial["state"] == "FAIL"]:
            yield "first failure", f"trial {failed[0]['number']}: {failed[0]['reason']}"
        if queued := summary["queued"]:
            yield "queued", "; ".join(map(words.assignments, queued))
        if best is None:
            return
        if unfinished := [f"trial {it['number']}" for it in summary["trials"] if it["state"] in ("RUNNING", "PAUSED")]:
            yield "unfinished", f"{', '.join(unfinished)}, which go on if it is resumed"
        if blend := summary["blend"]:
            yield "best", self.describe_blend(blend)
            yield from (("", _with_values(summary["trials"][member["trial"]])) for member in blend["members"])
        elif best["kind"] == "baseline":
            yield "best", f"the {self.BASELINE}"
        else:
            yield "best", _with_values(self.best_trial)
        yield from self.score_facts(best)
        yield "gain", self.gain()
        if best["kind"] == "baseline":
            yield "best trial", _with_values(self.best_trial)
        if versus := self._versus_baseline():
            yield "compared", versus
        if model := best["model"]:
            yield "model", model
        if folder := best.get("folder"):
            yield "files", folder

    @property
    def _steady(self) -> set[int | None]:
        return {each["trial"] for each in self.summary["candidates"] if each.get("steady")}

    def _score_and_fresh_mean(self, best: Chosen) -> str:
        """Return the score that chose the winner, which is optimistic, and its mean on fresh seeds if it has one."""
        score, fresh = self.objective.show(best["score"]), self.repeated.get(best["number"])
        if best["number"] in self._steady:
            return f"{score}, and a fresh seed made no difference"
        return score if fresh is None else f"{score} in the search, and {self.objective.show(fresh)} on fresh seeds"

    def _versus_baseline(self) -> str:
        """Return the scores that decided between the best trial and the baseline."""
        if not (versus := self.summary["versus_baseline"]):
            return ""
        show, repeats = self.objective.show, versus["repeats"]
        how = {0: "in the search", 1: "in one confirmation"}.get(repeats, f"as the mean of {repeats} confirmations")
        own = f"trial {self.best_trial['number']} has {show(versus['trial'])} {how}"
        return f"{own}, and the {self.BASELINE} {show(versus['baseline'])} on the same dev rows"

    def _is_the_gain_real(self) -> str:
        found = self.summary["gain"]
        if not found or found["low"] is None or (self.winner and self.winner["number"] == 0):
            return ""
        if found["shown"]:
            return "It is better than the defaults by more than noise explains. "
        if (high := found["high"] or 0) <= 0:
            return "It is not better than the defaults. "
        bounds = f"up to {self.objective.amount(high)} better, or up to {self.objective.amount(-found['low'])} worse"
        return f"Whether it beats the defaults is not known: it may be {bounds}. "


def _with_values(trial: Row) -> str:
    name = f"trial {trial['number']}" if trial["number"] else "trial 0 (the defaults)"
    return f"{name}  {words.assignments(trial['params'])}"
