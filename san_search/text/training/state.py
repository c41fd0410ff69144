"""The format of a checkpoint: tensors and JSON facts in one safetensors file, so that loading it runs no code."""

import json
from collections.abc import Mapping
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from san_search.support.errors import SanSearchError
from san_search.support.files import check_format

FORMAT = 1


class BrokenCheckpoint(SanSearchError):
    """The bytes are cut short, or are not a checkpoint of this training."""


def pack(facts: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> bytes:
    return safetensors.torch.save({"facts": as_tensor(json.dumps({"format": FORMAT, **facts}).encode()), **tensors})


def unpack(content: bytes) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """Return a checkpoint's facts and tensors."""
    try:
        tensors = safetensors.torch.load(content)
        facts = json.loads(tensors.pop("facts").numpy().tobytes())
    except (safetensors.SafetensorError, KeyError, ValueError) as error:
        raise BrokenCheckpoint(f"the checkpoint cannot be read: {error}") from error
    check_format("the checkpoint", facts["format"], FORMAT)
    return facts, tensors


def as_tensor(content: bytes) -> Tensor:
    return torch.frombuffer(bytearray(content), dtype=torch.uint8)
