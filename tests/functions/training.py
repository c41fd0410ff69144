"""Trainers of the user's code, outside any search."""

import json
import textwrap

from san_search.functions.worker.calls import Training
from san_search.functions.worker.function_trainer import Function, FunctionTrainer
from san_search.functions.worker.metrics import stored_name
from san_search.support.objective import Objective
from san_search.support.user_code import UserCode
from trainables.trainer import Grant

UNIT = {"low": 0.0, "high": 1.0}


def trainer_of(function, metric="loss", here=True, interface="function", **training):
    """Unless it runs `here`, the function gets a process of its own, as it does on a worker."""
    settings = vars(
        Training({"x": 2, "list": [1], "seed": 0}, Objective(stored_name(metric), "min", metric), **training)
    )
    code = Function(UserCode.of("__main__:train", function), interface)
    return FunctionTrainer(settings, Grant(is_the_driver=here), code)


def finished(trainer):
    while not trainer.done:
        trainer.run_epoch()
    return trainer


def project(folder, space, **files):
    """Write Python files by their stems, and return the path of the space beside them."""
    for stem, source in files.items():
        (folder / f"{stem}.py").write_text(textwrap.dedent(source))
    (path := folder / "space.yaml").write_text(json.dumps(space))
    return path
