"""What each training asks of Ray."""

from collections.abc import Callable

import torch

from san_search.data.examples import Examples
from san_search.errors import InputError
from san_search.methods.batches import Batches, BatchSettings
from san_search.methods.registry import weightless_network
from san_search.nn.cnn import WIDTHS
from san_search.nn.inputs import LARGE_BATCH_ROWS, Inputs
from san_search.nn.steps import Steps
from san_search.settings import Settings, pick
from san_search.tasks.task import Resources

#: A process's CUDA context and workspaces.
FIXED_GPU_BYTES = 1.5e9
#: Copies of the weights: themselves, the best so far, the gradient, Adam's two averages, and a fresh start.
WEIGHT_COPIES = 6
#: Copies of a batch: itself, after dropout, and room for the allocator.
BATCH_COPIES = 3


def training_resources(examples: Callable[[], Examples], settings: Settings, machines: list[Resources]) -> Resources:
    """A share of a GPU if any of the machines has one. Needs that none of them meets are refused."""
    with_gpus = [each for each in machines if each.get("GPU") and settings["device"] != "cpu"]
    if settings["device"] == "cuda" and not with_gpus:
        raise InputError("device=cuda, but Ray sees no GPU and can start no machine with one; use device=auto")
    threads = settings["threads"]
    if threads > (cpus := max(each.get("CPU", 0) for each in with_gpus or machines)):
        kind = "machine with a GPU" if with_gpus else "machine"
        raise InputError(f"threads={threads}, but no {kind} has more than {cpus:g} CPUs; lower it")
    if not with_gpus:
        return {"CPU": threads}
    if (count := settings["trials_per_gpu"]) == 0:
        # Ray does not know a GPU's memory. Where this machine has none to look at, a small card is assumed.
        memory = torch.cuda.get_device_properties(0).total_memory if torch.cuda.is_available() else 16e9
        cpus_per_gpu = max(each.get("CPU", 0) / each["GPU"] for each in with_gpus)
        count = trials_that_fit(gpu_bytes(examples(), settings), memory, cpus_per_gpu, settings)
    return {"CPU": threads, "GPU": int(10_000 / count) / 10_000}


def trials_that_fit(needed: float, memory: float, cpus_per_gpu: float, settings: Settings) -> int:
    """No more than the CPUs can feed, since a smaller share would only lower each trial's memory limit."""
    return max(1, int(min(0.9 * memory / needed, cpus_per_gpu / settings["threads"])))


def gpu_bytes(examples: Examples, settings: Settings) -> float:
    network = weightless_network(examples, settings)
    weights = sum(weight.nbytes for weight in network.parameters())
    resident = examples.bags.ids.nbytes + examples.bags.values.nbytes
    return FIXED_GPU_BYTES + WEIGHT_COPIES * weights + resident + BATCH_COPIES * _batch_bytes(examples, settings)


def _batch_bytes(examples: Examples, settings: Settings) -> float:
    """Of all the rows that a step holds, or of one large batch. On a GPU, a row of counts is dense."""
    batches = Batches(examples, Inputs(examples.bags), pick(BatchSettings, settings), Steps())
    from_each = max(
        3 * batches.size + 2 * batches.unlabeled_size, settings.get("discriminator_steps", 0) * batches.size
    )
    rows = max(len(batches.mixed) * from_each, LARGE_BATCH_ROWS)
    if settings["encoder"] == "mlp":
        return 4 * rows * examples.featurizer.width
    tokens = rows * len(examples.bags.ids) / len(examples.bags)
    if settings["encoder"] == "lstm":
        return 4 * tokens * (settings["embedding_size"] + 8 * settings["lstm_size"])
    return 4 * tokens * (sum(WIDTHS) * settings["embedding_size"] + len(WIDTHS) * settings["kernels"])
