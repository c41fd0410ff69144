"""A worker serves one training after another and seldom collects garbage, so a training must free itself."""

import gc
import pickle
import weakref

import psutil
import pytest
import torch
import transformers

from san_search.execution.ray_backend import RayBackend
from san_search.support.machine import usable_cores
from san_search.text.data.sources import load_corpus
from san_search.text.methods.registry import METHODS
from san_search.text.task.jackknife import RowBlocks
from san_search.text.task.trainer import TextTrainer
from san_search.text.training.fine_tuning import backbone_of
from san_search.text.training.settings import resolve
from san_search.text.training.validation import prepare_for
from tests.helpers import reviews, tiny_settings, tiny_transformer
from tests.playing import execute, planned
from trainables.trainer import Grant

ROWS = reviews(labelled=15, unlabeled=4)
CORPUS = load_corpus(ROWS)
CASES = [(name, {}) for name in METHODS]
CASES += [("san", it) for it in ({"encoder": "cnn"}, {"encoder": "lstm"}, {"members": 2, "linear_share": 0.5})]
CASES += [(name, {"tuned_layers": 1}) for name, method in METHODS.items() if method.FINE_TUNING]
CASES += [("plain", {"tuned_layers": "all"})]


def tensors_and_modules():
    return [it for it in gc.get_objects() if issubclass(type(it), torch.Tensor | torch.nn.Module)]


@pytest.fixture
def without_collector():
    gc.disable()
    yield
    gc.unfreeze()
    gc.enable()


@pytest.mark.parametrize(("method", "changes"), CASES, ids=str)
def test_nothing_of_a_finished_training_stays(method, changes, transformer, without_collector):
    corpus, tuned = CORPUS, "tuned_layers" in changes
    if tuned:
        settings = resolve(method, "fast", corpus, changes | {"pretrained": transformer, "device": "cpu"})
    else:
        settings = tiny_settings(corpus, method, changes)
    data, sent = prepare_for(corpus, settings), pickle.dumps([backbone_of(settings)] if tuned else [])
    # This hides all that exists already from the look below.
    gc.freeze()
    trainer = TextTrainer(settings, Grant(), data, RowBlocks.of(corpus), *pickle.loads(sent))
    while not trainer.done:
        trainer.run_epoch()
    assert trainer.outcome() and trainer.files() and trainer.restore(trainer.checkpoint())
    held = list(map(weakref.ref, tensors_and_modules()))
    trainer.close()
    del trainer
    assert held and not [type(it()) for it in held if it() is not None]


@pytest.mark.ray
@pytest.mark.fault
def test_a_workers_memory_is_flat_over_many_fine_tunings(store, tmp_path):
    folder = tiny_transformer(tmp_path / "encoder", layers=1)
    # Wide enough that each training's weights and optimizer, about 30 MB, stand out from the allocator's noise.
    config = transformers.AutoConfig.from_pretrained(folder, hidden_size=128, intermediate_size=8000)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    settings = {"pretrained": str(folder), "tuned_layers": "all", "epochs": 1, "batch_size": 16, "device": "cpu"}
    space = {"method": "plain", "settings": settings | {"threads": usable_cores()}}
    space["space"] = {"learning_rate": {"low": 1e-3, "high": 1e-2}}
    sizes = []
    with planned(store, space, data=ROWS, trials=14, repeats=0) as plan:
        on_end = plan.on_end

        def measure(run):
            children = psutil.Process().children(recursive=True)
            (worker,) = (it for it in children if it.is_running() and it.name().startswith("ray::TuneAdap"))
            sizes.append((worker.pid, worker.memory_info().rss))
            on_end(run)

        plan.on_end = measure
        execute(plan, RayBackend())
    pids, used = zip(*sizes, strict=True)
    assert len(used) == 14 and len(set(pids)) == 1 and not [run for run in plan.record if run.state == "FAIL"]
    assert min(used[-3:]) - max(used[1:4]) < 60e6
