"""The seeds of repeated trainings."""

from san_search.execution.task import Task
from san_search.record.record import Record
from san_search.support.settings import Settings


def repeat_seeds(record: Record, task: Task, repeat: int) -> Settings:
    """Return the seeds that every training of a repeat shares.

    A record whose repeats have begun goes on changing the same seeds, so that all of its repeats are comparable.
    """
    settings, keys = record.spec.settings, task.repeat_seeds
    if begun := next((run for run in record if "repeat" in run.place), None):
        keys = [task.SEEDS[0], *(key for key in task.SEEDS[1:] if key in begun.changes)]
    return {key: (settings[key] + repeat) % 2**32 for key in keys if key in settings}


def repeats_redraw_data(record: Record, task: Task) -> bool:
    """Return whether each repeat is also validated on other data."""
    return len(repeat_seeds(record, task, 1)) > 1
