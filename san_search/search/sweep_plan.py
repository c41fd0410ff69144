"""A sweep: each point of its design, once in each repeat."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from san_search.analysis.changes import compare_sweeps, history_up_to
from san_search.analysis.sensitivity import Design, Findings, pair_name, repeats_begun
from san_search.execution.plan import Plan
from san_search.execution.task import Task
from san_search.execution.time_limit import NO_LIMIT, TimeLimit
from san_search.record.record import Record, Run
from san_search.record.trial_folder import SHARED_START
from san_search.search.sampling.points import changes_for
from san_search.search.seeds import repeat_seeds
from san_search.search.shared_starts import SharedStarts, Slot
from san_search.support.errors import InputError
from san_search.support.settings import Settings

#: A sweep's seeds lie past any that a search confirmed its winner on, since those favour that winner.
FIRST_SEED = 1_000_000


class SweepPlan(Plan):
    def __init__(self, record: Record, task: Task, previous: Path | None = None, limit: TimeLimit = NO_LIMIT) -> None:
        """Plan what is left of a sweep. `previous` is the folder of an earlier sweep to compare it with."""
        super().__init__(record, task, limit)
        self.previous, self.design = previous, Design(record)
        self.settings = list(map(self._settings, self.design.points))
        self.starts = SharedStarts(record, [task.common_start(it) if it else (0, {}) for it in self.settings])
        self.runs, self.out_of_time = record.runs["point"], False
        self.starts.numbers = {self._slot(run): run.number for run in self.runs}
        self.ended = sum(run.state != "RUNNING" for run in self.runs)
        #: The trainings that are to come, and how many had ended when they were listed.
        self.due, self.planned_at = self._due(), self.ended
        self.had_nothing_to_do = not self.due and self.ended == len(self.runs)
        #: The repeats that the time has allowed.
        self._repeats = {run.place["repeat"] for run in self.runs[-1:]}
        self._drop_spent_starts()

    def next_run(self, workers: int) -> Run | None:
        """Train the repeats in their order, so that a sweep that is stopped can be read as far as it came."""
        if not self.due and self.planned_at != self.ended and not self.out_of_time:
            self.due, self.planned_at = self._due(), self.ended
        if not (slot := next((it for it in self.due if not self.starts.must_wait(it)), None)):
            return None
        repeat, point = slot
        if not self._fits(repeat, workers):
            self.due, self.out_of_time = [it for it in self.due if it[0] < repeat], True
            return None
        self.due.remove(slot)
        varied, settings = self.design.points[point], self.settings[point]
        params = self.design.base | varied
        changes = changes_for(self.record.spec, settings, params) if settings else {}
        changes |= repeat_seeds(self.record, self.task, FIRST_SEED + repeat - 1)
        self.starts.numbers[slot] = len(self.runs)
        return self.record.add("point", params, changes, varied=pair_name(list(varied)) or None, repeat=repeat)

    def foreseen(self) -> list[Settings]:
        return self.design.points

    def shared_epochs(self, run: Run) -> int:
        return self.starts.epochs[self.design.place_of(run)]

    def shares_after(self, run: Run) -> int | None:
        is_wanted = not set(self.starts.group(slot := self._slot(run))).isdisjoint(self.due)
        return self.shared_epochs(run) if is_wanted and not self.starts.holder(slot) else None

    def shared_start(self, run: Run) -> bytes | None:
        holder = self.starts.holder(self._slot(run))
        return self.record.files(holder).read(SHARED_START) if holder else None

    def on_end(self, run: Run) -> None:
        self.ended += 1
        self.starts.drop_if_spent(self._slot(run), self.due)

    def progress(self) -> tuple[int, int, str]:
        repeat = self.runs[-1].place["repeat"]
        last = max(repeat, self.due[-1][0] if self.due else 0)
        return self.ended, len(self.runs) + len(self.due), f"repeat {repeat} of {last}"

    def conclude(self) -> None:
        self._drop_spent_starts()
        self.record.note(no_effect=self._reasons_for_no_effect())
        if self.previous:
            earlier = Record(self.previous)
            history = history_up_to(earlier, self.record.spec.objective)
            self.record.note(changes=compare_sweeps(earlier, self.record), history=history)

    def remarks(self) -> list[str]:
        repeats = repeats_begun(self.record)
        if self.limit.is_set and self.had_nothing_to_do:
            return ["the sweep was complete, so --time adds nothing; raise --seeds, or --max-seeds under --seeds auto"]
        if self.out_of_time:
            return [f"the time allowed {repeats} repeats; run it again with its --name for more"]
        return []

    def _settings(self, values: Settings) -> Settings | None:
        """Return a point's settings. If they conflict, its trainings fail with that reason, and the sweep goes on."""
        try:
            return self.task.settings_for(self.record.spec, values)
        except InputError:
            return None

    def _slot(self, run: Run) -> Slot:
        return run.place["repeat"], self.design.place_of(run)

    def _due(self) -> list[Slot]:
        """List the trainings to come. With looks, each hyperparameter and each pair goes on to its next one."""
        facts, wanted = self.record.facts, [0] * len(self.design.points)
        found = Findings(self.record).all if facts.get("looks") else None
        for name, places in self.design.places.items():
            for point in places:
                wanted[point] = max(wanted[point], (found[name]["next_look"] or 0) if found else facts["seeds"])
        slots = ((repeat, point) for repeat in range(1, max(wanted) + 1) for point in range(len(wanted)))
        return [slot for slot in slots if slot[0] <= wanted[slot[1]] and slot not in self.starts.numbers]

    def _fits(self, repeat: int, workers: int) -> bool:
        """Return whether a repeat can end in time, as far as the trainings so far tell. The first always may begin."""
        if not self.limit.is_set or repeat == 1 or repeat in self._repeats:
            return True
        took = [run.seconds for run in self.runs if run.state == "COMPLETE"]
        trainings = sum(each <= repeat for each, _ in self.due) + len(self.runs) - self.ended
        if fits := self.limit.clock() + trainings * sum(took) / max(len(took), 1) / workers < self.limit.deadline:
            self._repeats.add(repeat)
        return fits

    def _drop_spent_starts(self) -> None:
        for slot in self.starts.numbers:
            self.starts.drop_if_spent(slot, self.due)

    def _reasons_for_no_effect(self) -> dict[str, list[tuple[list[Any], str]]]:
        findings, reasons = Findings(self.record), defaultdict(list)
        for key, found in findings.parameters.items():
            for values in found["identical"]:
                runs = [run for each in findings.runs_along(key) for run in each if run.params[key] in values]
                if reason := self.task.why_no_effect(key, [(self.record.settings_of(it), it.outcome) for it in runs]):
                    reasons[key].append((values, reason))
        return dict(reasons)
