"""What a search ends in: a trial, the baseline, or a blend of trials."""

from dataclasses import asdict, dataclass, field, replace
from typing import Literal

from san_search.record.facts import Confirmed, Gain
from san_search.record.old_results import with_winner
from san_search.record.record import Record, Run
from san_search.record.trial_folder import TRIMMED
from san_search.support.objective import Outcome


@dataclass(frozen=True)
class Member:
    """One trial of a blend."""

    trial: int
    #: Its share of the weights.
    share: float
    #: By how much the objective improved when it joined.
    added: float


@dataclass(frozen=True)
class Winner:
    """The result of a search. Every figure in it is the winner's own, and none is borrowed from a trial."""

    kind: Literal["trial", "baseline", "blend"]
    #: The name under which the record keeps its model and its test scores. Unless it is a blend, that is its run's key.
    key: str
    #: Its gain over trial 0. It is None if trial 0 did not end, or if a search of an earlier format did not measure it.
    gain: Gain | None
    members: tuple[Member, ...] = ()
    #: A blend's held-out scores, under the names that a training's outcome gives them.
    blend_outcome: Outcome = field(default_factory=dict)

    def runs(self, record: Record) -> list[Run]:
        """Return the training that won, or the trials that the blend is made of."""
        if self.members:
            return [record.runs["trial"][member.trial] for member in self.members]
        return [run for run in record if run.key == self.key]

    def trial(self, record: Record) -> Run | None:
        """Return the trial that won, alone or as a blend's only member, or None if no single trial did."""
        first, *others = self.runs(record)
        return first if first.role == "trial" and not others else None

    def outcome(self, record: Record) -> Outcome:
        """Return the held-out scores that chose it."""
        return self.blend_outcome if self.members else self.runs(record)[0].outcome

    def save(self, record: Record) -> None:
        record.note(winner=asdict(self))


def winner_of(record: Record) -> Winner | None:
    """Return the winner from the last time that the search finished, or None if it never has."""
    if stored := with_winner(record).get("winner"):
        return replace(Winner(**stored), members=tuple(Member(**member) for member in stored["members"]))
    return None


def holder_of_files(record: Record, trial: Run) -> Run:
    """Return the trial, or its last confirmation if the trial's files were deleted when it lost earlier."""
    repeats = [it for it in record.runs["confirmation"] if it.place["trial"] == trial.number and it.state != "PRUNED"]
    if TRIMMED in record.files(trial) and repeats:
        last = max(repeats, key=lambda run: run.place["repeat"])
        return last if last.state == "COMPLETE" and TRIMMED not in record.files(last) else trial
    return trial


def keep_only_the_winners_files(record: Record) -> None:
    """Delete the losers' checkpoints, and their files beyond the limit."""
    best = best_trial_of(record)
    kept = holder_of_files(record, best).key if best else None
    for run in record:
        if run.key != kept and run.state != "RUNNING":
            record.files(run).trim()


def confirmed_of(record: Record) -> Confirmed | None:
    """Return what the confirmations showed the last time that the search finished. A blend has none."""
    return with_winner(record).get("confirmed")


def best_trial_of(record: Record) -> Run | None:
    """Return the trial that later work starts from, or None if the search has never finished.

    That is the best confirmed trial, even if the baseline beat it, or else the first member of the blend.
    """
    if confirmed := confirmed_of(record):
        return record.runs["trial"][confirmed["trial"]]
    return winner.runs(record)[0] if (winner := winner_of(record)) else None
