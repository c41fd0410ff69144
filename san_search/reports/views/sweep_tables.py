"""A sweep's tables, for its page and its export alike."""

import re
from typing import Any

from san_search.analysis.blocks import Interval
from san_search.analysis.changes import history_up_to
from san_search.analysis.findings import Point
from san_search.record.facts import Occasion
from san_search.record.record import Record
from san_search.reports import words
from san_search.reports.advice import AdvisedFinding, AdvisedPair
from san_search.reports.results import SweepSummary
from san_search.reports.tables import Table
from san_search.reports.views.view import View

#: What the table of effects has of each finding.
EFFECTS = ("verdict", "effect", "effect_at_most", "tolerance", "seeds")


class SweepTables(View[SweepSummary]):
    @property
    def findings(self) -> dict[str, AdvisedFinding | AdvisedPair]:
        return {**self.summary["parameters"], **self.summary["pairs"]}

    def history(self, record: Record) -> list[Occasion]:
        """Return the results of its schedule up to this sweep, or none if no schedule has begun it."""
        is_scheduled = self.findings and re.match(
            rf"{re.escape(record.spec.experiment)}-\d{{8}}-\d{{4}}", record.spec.name
        )
        return history_up_to(record, record.spec.objective) if is_scheduled else []

    def tables(self, record: Record) -> dict[str, Table]:
        tables = {"effects": self.effects()}
        tables |= {f"sensitivity-{key}": self.means(key) for key in self.summary["parameters"]}
        tables |= {f"pair-{name}": self.pair(name) for name in self.summary["pairs"]}
        return tables | {"occurrences": self._occurrences(self.history(record))}

    def effects(self) -> Table:
        records = [
            {"hyperparameter": name} | {key: dict(it)[key] for key in EFFECTS} for name, it in self.findings.items()
        ]
        lines: list[list[object]] = [["hyperparameter", "verdict", "effect", "at most", "repeats"]]
        for name, it in self.findings.items():
            lines.append([name, it["verdict"], self._size(it["effect"]), self._size(it["effect_at_most"]), it["seeds"]])
        caption = f"Effects on the {self.objective.label}{', in points' * self.objective.percent}."
        caption += " That of a hyperparameter is its best mean minus its worst."
        return Table(
            caption + " That of a pair is its largest interaction." * bool(self.summary["pairs"]), lines, records
        )

    def means(self, key: str) -> Table:
        found = self.summary["parameters"][key]
        lines = [[key, self._mean, "against the base", "repeats"]]
        lines += [[words.value(it["value"]), *self._cells(it, found["base"])] for it in found["points"]]
        caption = f"The {self.objective.label} on {self.summary['data']} by {key}, with 95% intervals."
        if any(it["repeats"] > found["seeds"] for it in found["points"]):
            caption += f" Differences are over the first {found['seeds']} repeats."
        return Table(f"{caption} Verdict: {found['verdict']}.", lines, found["points"])

    def pair(self, name: str) -> Table:
        found = self.summary["pairs"][name]
        keys, records = found["hyperparameters"], list[dict[str, Any]]()
        lines = [[*keys, self._mean, "against the base", "interaction", "repeats"]]
        for cell in found["points"]:
            *scores, repeats = self._cells(cell, found["base"])
            lines.append([*map(words.value, cell["value"]), *scores, self._margin(cell["interaction"]), repeats])
            records.append({**cell, "value": dict(zip(keys, cell["value"], strict=True))})
        caption = f"The {self.objective.label} on {self.summary['data']} by {' and '.join(keys)}, with 95% intervals."
        return Table(f"{caption} Verdict on their interaction: {found['verdict']}.", lines, records)

    def _occurrences(self, history: list[Occasion]) -> Table:
        lines, records = [["sweep", "base", *self.findings]], []
        for it in reversed(history):
            effects = {
                name: dict(zip(("effect", "effect_at_most", "verdict"), each, strict=True))
                for name, each in it["effects"].items()
            }
            sizes = (self._size(it["effects"].get(name, [None])[0]) for name in self.findings)
            lines.append([it["sweep"], self.objective.show(it["score"][0]), *sizes])
            records.append(
                {
                    "sweep": it["sweep"],
                    "base": dict(zip(("mean", "low", "high"), it["score"], strict=True)),
                    "effects": effects,
                }
            )
        return Table(f"The base's {self.objective.label} and each effect, newest first.", lines, records)

    @property
    def _mean(self) -> str:
        return "mean (%)" if self.objective.percent else "mean"

    def _cells(self, point: Point, base: Any) -> list[str]:
        mean, low, high = (self.objective.show(it).rstrip("%") for it in (point["mean"], point["low"], point["high"]))
        mean += "" if point["low"] is None else f" ({low} to {high})"
        troubles = "".join(f", {point[how]} {how}" for how in ("collapsed", "failed") if point[how])
        return [
            mean,
            "base" if point["value"] == base else self._margin(point["versus_base"]),
            f"{point['repeats']} scored{troubles}" if troubles else str(point["repeats"]),
        ]

    def _margin(self, found: Interval | None) -> str:
        number = self.objective.number
        return f"{number(found['mean'], '+')} ± {number(found['high'] - found['mean'])}" if found else ""

    def _size(self, effect: float | None) -> str:
        return "–" if effect is None else self.objective.number(effect)
