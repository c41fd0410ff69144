"""Real records and plans, without Ray: with made-up scores, or with trainings in this process."""

from contextlib import contextmanager
from pkgutil import resolve_name

from san_search.execution.task import Recipe
from san_search.record.store import Store
from san_search.search.lifecycle import opened
from san_search.search.search import SearchRequest
from san_search.search.spaces import load_space
from san_search.search.sweep import SweepRequest
from san_search.support.files import write_bytes
from san_search.support.progress import Progress
from tests.helpers import reviews
from trainables.trainer import Grant


def request(store, space="demo", kind="search", name="made", data=None, settings=None, method=None, **rest):
    """`data` is False for a function, which has none."""
    asked = Recipe(
        reviews() if data is None else None if data is False else data, method=method, settings=settings or {}
    )
    budget = {"seeds": 5} if kind == "sweep" else {"trials": 16, "repeats": 3}
    make = SweepRequest if kind == "sweep" else SearchRequest
    return make(store=Store.at(store), name=name, space=load_space(space, asked), asked=asked, **budget | rest)


@contextmanager
def planned(*arguments, **options):
    """An open record's plan without a baseline, for tests that play the workers' part themselves."""
    with opened(request(*arguments, **options), Progress(False, "")) as plan:
        plan.baseline = None
        yield plan


def play(plan, curve, count=None):
    """Run the plan's trainings, or only `count` of them. `curve` gives a run's dev scores, or None for a failure."""
    record, waiting = plan.record, plan.unfinished()
    for _ in range(10**6 if count is None else count):
        if not (run := waiting.pop() if waiting else plan.next_run(1)):
            return
        scores, state = curve(run), "COMPLETE"
        for number, score in enumerate(scores or []):
            scored = {"dev_accuracy": score, "dev_macro_f1": score, "per_domain": {"shop": score}}
            record.add_epoch(run, {"epoch": number, "seconds": 1.0, **scored})
            if (hopeless := plan.pruning(run)) and hopeless(max(scores[: number + 1]), number + 1, len(scores)):
                state = "PRUNED"
                break
        ending = (state, plan.task.best_of(run.history)) if scores else ("FAIL", {"reason": "it <b>broke</b>"})
        plan.on_end(record.finish(run, *ending))


def play_function(plan):
    """Call the plan's function for each of its trainings, one after another, with pruning."""
    record = plan.record
    while run := plan.next_run(1):
        work, rule = plan.work(run), plan.pruning(run)
        trainer, state = resolve_name(work.trainer)(work.settings, Grant(), *work.inputs), "COMPLETE"
        try:
            while not trainer.done and state == "COMPLETE":
                trainer.run_epoch()
                best = record.spec.objective.merit(trainer.outcome()[record.spec.objective.metric])
                state = "PRUNED" if rule and rule(best, len(trainer.history), None) else state
            outcome = trainer.outcome()
        except Exception as error:
            state, outcome = "FAIL", {"reason": trainer.explain(error)}
        for epoch in trainer.history:
            record.add_epoch(run, epoch)
        plan.on_end(record.finish(run, state, outcome))
    return record.runs[record.main_role]


def train_here(plan):
    """Really train all that the plan asks for, one training after another, and conclude."""
    record = plan.record
    while run := plan.next_run(1):
        work = plan.work(run)
        trainer = resolve_name(work.trainer)(work.settings, Grant(), *work.inputs)
        while not trainer.done:
            trainer.run_epoch()
        for epoch in trainer.history:
            record.add_epoch(run, epoch)
        for path, content in ((record.weights(run), trainer.weights()), (record.held_out(run), trainer.held_out())):
            if content:
                write_bytes(path, content)
        plan.on_end(record.finish(run, "COMPLETE", trainer.outcome()))
    plan.conclude(Progress(False, ""))
    record.note(state="finished")
