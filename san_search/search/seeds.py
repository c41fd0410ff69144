"""The seeds of repeated trainings."""

from san_search.execution.task import Task
from san_search.record.record import Record
from san_search.support.settings import Settings


def repeat_seeds(record: Record, task: Task, repeat: int) -> Settings:
    """Return the seeds that every training of a repeat shares.

    A record whose repeats have begun goes on changing the same seeds, so that all of them are of one kind.
    """
    settings, begun = record.spec.settings, next((run for run in record if "repeat" in run.place), None)
    redrawn = "dev_seed" in begun.changes if begun else not task.has_own_dev
    keys = ("seed", "dev_seed") if redrawn else ("seed",)
    return {key: (settings[key] + repeat) % 2**32 for key in keys if isinstance(settings.get(key), int)}
