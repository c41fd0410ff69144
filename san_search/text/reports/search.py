"""A search of text classifiers: its test scores, its leaderboard and its winner's mistakes."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from san_search.record.record import Record, Run
from san_search.record.winner import winner_of
from san_search.reports.results import BlendSummary, Chosen, SearchSummary, Summary
from san_search.reports.search_summary import search_summary
from san_search.reports.tables import Table
from san_search.reports.views.search import SearchView
from san_search.reports.views.view import Drawing, Logged, Page, Printed
from san_search.reports.words import percent, seconds
from san_search.support.settings import Rule, Settings
from san_search.text.reports import words
from san_search.text.reports.pairing import paired
from san_search.text.reports.trainings import DomainTable, domain_columns, domain_table, label_table

#: In a record's folder: the assessment of the winner's held-out predictions.
MISTAKES = "mistakes.json"
#: The winner's held-out scores that MLflow's parent run gets.
LOGGED_SCORES = ("dev_accuracy", "dev_accuracy_over_rows", "dev_micro_f1", "dev_macro_f1", "dev_log_loss")


class TextSearchView(SearchView):
    TEMPLATE_PACKAGES = ("san_search.text.reports",)
    BASELINE = "linear baseline"
    paired, further_columns = staticmethod(paired), staticmethod(domain_columns)

    @staticmethod
    def complete(summary: Summary, record: Record) -> SearchSummary:
        found = search_summary(summary, record, _rules)
        for chosen in filter(None, (found["best"], found["baseline"])):
            chosen.setdefault("test_accuracy", None)
        if blend := found["blend"]:
            blend["validation"] = record.spec.settings["validation"]
            blend["rows"] = record.facts["blend"]["blend"]["rows"]
        if summary["state"] == "finished":
            found["leaderboard"] = record.facts.get("leaderboard", [])
            found["domain_worth"] = record.facts.get("domain_worth")
            for number, lead in record.facts.get("leads", {}).items():
                found["trials"][int(number)]["lead"] = lead
        return found

    def answer(self) -> list[str]:
        note = self.winner and self.winner.get("test_note")
        return [
            *super().answer(),
            *words.both_accuracies(self.winner or {}),
            *([f"A part for each domain is worth {' and '.join(worth)}."] if (worth := self._domain_worth()) else []),
            *([f"{note[0].upper()}{note[1:]}."] if note else []),
        ]

    def scores_sentence(self, best: Chosen) -> str:
        if "test_rows" not in best:
            return super().scores_sentence(best)
        if best["kind"] == "blend":
            return self._blend_on_test(best)
        held_out = f"Its {self.objective.label} is {self.objective.show(best['score'])}"
        if not best["test_rows"]:
            return f"{held_out}." if best.get("test_note") else f"{held_out}, and there are no test rows."
        baseline = self.summary["baseline"] if best["kind"] == "trial" else None
        beside = f", beside {self._on_test(baseline)} for a linear model" if baseline else ""
        return f"{held_out}, and on test it has {self._on_test(best)}{beside}."

    def score_facts(self, best: Chosen) -> Iterator[tuple[str, str]]:
        objective, scored = self.objective, self.summary["models_scored_on_test"]
        if "test_rows" in best:
            yield from words.test_scores(best, objective.metric, ["test"] if self.summary["blend"] else ["dev", "test"])
        else:
            yield from super().score_facts(best)
        if note := best.get("test_note"):
            yield "", note
        if (size := best.get("size_mb")) and (latency := best.get("latency_ms")):
            yield "to use", f"{size:.3g} MB, and {latency:.2g} ms for each text of a batch"
        yield from zip(("domains worth", ""), self._domain_worth(), strict=False)
        if scored > 1:
            yield "", f"{scored} winners have been scored on test, as the search was extended"
        if (baseline := self.summary["baseline"]) and best["kind"] == "trial":
            held_out = f"{objective.label} {objective.show(baseline['score'])}"
            yield "linear model", f"{held_out}, {self._on_test(baseline)} on test"

    def describe_blend(self, blend: BlendSummary) -> str:
        how = "by cross-validation" if blend["validation"] == "cross" else "on dev"
        return f"{super().describe_blend(blend)}, chosen {how} and refitted on all labelled rows that are not test"

    def warnings(self) -> list[str]:
        if (best := self.winner) and best.get("learnt") is False:
            return [words.not_learnt("the model")]
        if best and best["kind"] == "baseline" and self.best_trial.get("learnt") is False:
            number = self.best_trial["number"]
            return [f"the best trial, {number}, has not learnt anything, so the model is the linear baseline"]
        return super().warnings()

    def settings(self, record: Record) -> dict[str, Settings]:
        """Read them from the saved model, which has only its own method's settings, as it was refitted with them."""
        from san_search.text.inference.folder import member_folders, read_facts

        found, winner = super().settings(record), self.winner and winner_of(record)
        if not winner or not (folder := record.model(winner.key)).exists():
            return found
        members = member_folders(folder, read_facts(folder))
        return {
            key: read_facts(member)["settings"] | _chosen_penalty(run)
            for key, member, run in zip(found, members, winner.runs(record), strict=True)
        }

    def leaderboard(self) -> list[list[str]]:
        """Return the leaderboard as a table that begins with its headings."""
        objective, lines = (
            self.objective,
            [["family", "best", "held-out score", "rows", "to train", "to predict 1,000"]],
        )
        if has_leads := any("lead" in it for it in self.summary["leaderboard"]):
            lines[0].insert(4, "on the same rows")
        if self.summary["blend"]:
            lines[0].append("in the blend")
        for it in self.summary["leaderboard"]:
            costs = map(seconds, (it["train_seconds"], it["predict_seconds"]))
            best = f"trial {it['number']}" if it["role"] == "trial" else it["role"]
            lines.append([it["family"], best, objective.show(it["score"]), f"{it['rows'] or 0:,}", *costs])
            if has_leads:
                lines[-1].insert(4, objective.amount(it["lead"], "+") if "lead" in it else "")
            if self.summary["blend"]:
                share = "" if it["share"] is None else f"{it['share']:.0%} of the weight"
                lines[-1].append(f"{share}, {objective.amount(it['added'], '+')}" if it["added"] else share)
        return lines

    def printed(self, listed: int) -> Printed:
        printed = super().printed(listed)
        return (
            replace(printed, tables=[*printed.tables, self.leaderboard()]) if self.summary["leaderboard"] else printed
        )

    def page(self, record: Record) -> Page:
        # These bring in matplotlib and scipy, which `show` does not need.
        from san_search.text.evaluation.assessment_page import section
        from san_search.text.reports.plots import with_those_of_methods

        page = super().page(record)
        if not (chosen := page.values["chosen"]):
            return page
        page = Page(
            with_those_of_methods(page.figures, record, chosen), page.values | {"domains": self._domains(record)}
        )
        if stored := self._mistakes(record):
            found = stored["assessment"], stored["mislabelled"], stored["checked"]
            page.values["mistakes"] = section(*found)
            page.without_texts["mistakes"] = section(*found, with_texts=False)
        return page

    def tables(self, record: Record) -> dict[str, Table]:
        tables = super().tables(record) | (self._domains(record).tables() if self.summary["best"] else {})
        caption = (
            "The best training of each method and kind of features. These scores chose the winner, and flatter it."
        )
        tables["leaderboard"] = Table(caption, self.leaderboard(), self.summary["leaderboard"])
        if found := self._mistakes(record).get("assessment"):
            tables["classes"] = label_table("Each class's scores on the held-out rows.", found["per_class"])
            for name, caption in (("confusions", "The commonest mistakes"), ("coverage", "Keeping only the surest")):
                cells = ([percent(it) if name == "coverage" else it for it in line.values()] for line in found[name])
                lines = [list(next(iter(found[name]), ())), *cells]
                tables[name] = Table(f"{caption} of the held-out rows.", lines, found[name])
        return tables

    def further_figures(self, record: Record, by_domain: bool) -> dict[str, Drawing]:
        from san_search.text.reports import plots

        stored, complete = self._mistakes(record), [run for run in record.runs["trial"] if run.state == "COMPLETE"]
        figures = plots.of_assessment(stored["assessment"]) if stored else {}
        for key, dimension in record.spec.space.items() if by_domain else ():
            if runs := [run for run in complete if key in run.params]:
                draw = partial(
                    plots.by_domain, key=key, runs=runs, is_log=dimension.get("log"), objective=self.objective
                )
                figures[f"sensitivity-{key}-by-domain"] = draw
        return figures

    def _mistakes(self, record: Record) -> dict[str, Any]:
        return json.loads(record.outputs.read(MISTAKES)) if self.winner and MISTAKES in record.outputs else {}

    def _domains(self, record: Record) -> DomainTable:
        number, winner = self.best_trial["number"], self.winner and winner_of(record)
        if not winner:
            return domain_table(f"trial {number}, which leads", record.runs["trial"][number].outcome)
        name = {"trial": f"trial {number}", "baseline": f"the {self.BASELINE}", "blend": "the blend"}[winner.kind]
        if winner.kind == "blend" and winner.trial(record):
            name = f"the model that was refitted from trial {number}"
        return domain_table(name, winner.outcome(record), self.winner)

    def logged(self, record: Record) -> Logged:
        logged, best = super().logged(record), dict[str, Any](self.winner or {})
        logged.metrics.update({(f"winner_{name}",): best.get(name) for name in LOGGED_SCORES})
        if baseline := self.summary["baseline"]:
            logged.metrics["linear_test_accuracy",] = baseline["test_accuracy"]
        on_test = logged.model_metrics
        on_test.update(
            {
                (name,): it
                for name, it in best.items()
                if name.startswith("test_") and not isinstance(it, dict) and "interval" not in name
            }
        )
        on_test.update({("test_accuracy_by_domain", name): it for name, it in best.get("per_domain", {}).items()})
        if sigma := record.runs["trial"][self.best_trial["number"]].outcome.get("sigma"):
            logged.files["sigma_histogram.json"] = json.dumps(sigma)
        return logged

    def _blend_on_test(self, best: Chosen) -> str:
        """Describe the blend by its test score alone, because its held-out scores chose it."""
        if not best["test_rows"]:
            return "There is no test score, and the held-out scores flatter the model that they chose."
        metric = self.objective.label.partition(" ")[2]
        bounds = words.interval(best, self.objective.metric.replace("dev", "test"))
        return f"Its {metric} on test is {self._on_test(best)}{bounds}."

    def _domain_worth(self) -> list[str]:
        if not (worth := self.summary.get("domain_worth")):
            return []
        rivals = {"one pooled model": worth["over_pooled"], "a model for each domain": worth["over_separate"]}
        return [words.gain_over(name, gain, self.objective) for name, gain in rivals.items()]

    def _on_test(self, chosen: Chosen) -> str:
        return self.objective.show(dict[str, Any](chosen).get(self.objective.metric.replace("dev", "test")))


def _rules() -> dict[str, Rule]:
    """Import the rules only when they are needed, since that imports torch."""
    from san_search.text.training.settings import built_in_rules

    return built_in_rules()


def _chosen_penalty(run: Run) -> Settings:
    """Return the penalty of a linear model's best epoch. In its settings, 0 stands for trying several."""
    best = run.history[run.outcome["best_epoch"]] if run.history else {}
    return {key: float(f"{best[key]:.12g}") for key in ("penalty", "inverse_penalty") if key in best}
