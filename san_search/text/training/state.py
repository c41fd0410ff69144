"""A training's state as bytes: safetensors, so that loading it runs no code."""

import json
from dataclasses import asdict

import safetensors.torch
import torch
from torch import Tensor

from san_search.support.errors import SanSearchError
from san_search.support.files import check_format
from san_search.text.methods.base import Shape
from san_search.text.training.loop import Training

FORMAT = 1


class BrokenCheckpoint(SanSearchError):
    """The bytes are cut short, or are not a checkpoint of this training."""


def checkpoint(training: Training) -> bytes:
    """All that the next epoch depends on: weights, optimizers, the best network so far, and the history."""
    facts = {"format": FORMAT, "best_epoch": training.best.epoch, "history": training.history}
    text = torch.frombuffer(bytearray(json.dumps(facts).encode()), dtype=torch.uint8)
    return safetensors.torch.save({"facts": text} | _tensors(training))


def restore(training: Training, content: bytes) -> None:
    """Bring a new training to where the checkpoint was made. A broken checkpoint leaves it as it was."""
    try:
        stored = safetensors.torch.load(content)
        facts = json.loads(stored.pop("facts").numpy().tobytes())
    except (safetensors.SafetensorError, KeyError, ValueError) as error:
        raise BrokenCheckpoint(f"the checkpoint cannot be read: {error}") from error
    check_format("the checkpoint", facts["format"], FORMAT)
    tensors = _tensors(training)
    if {name: tensor.shape for name, tensor in tensors.items()} != {name: t.shape for name, t in stored.items()}:
        raise BrokenCheckpoint("the checkpoint is of another network")
    for name, tensor in tensors.items():
        tensor.copy_(stored[name])
    training.best.epoch, training.history = facts["best_epoch"], facts["history"]


def best_weights(training: Training) -> bytes:
    """The chosen epoch's network, as a model folder holds it."""
    shape = json.dumps(asdict(Shape.of(training.examples)))
    return safetensors.torch.save(training.best.network.state_dict(), metadata={"shape": shape})


def _tensors(training: Training) -> dict[str, Tensor]:
    networks = {"network": training.method.network, "best": training.best.network}
    tensors = {f"{role}.{name}": t for role, network in networks.items() for name, t in network.state_dict().items()}
    for number, optimizer in enumerate(training.method.optimizers):
        tensors |= {f"optimizer{number}.{place}": tensor for place, tensor in enumerate(optimizer.state)}
    return tensors
