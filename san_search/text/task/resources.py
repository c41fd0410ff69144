"""The CPUs and the share of a GPU that each training needs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from san_search.execution.task import OnGpu, Resources
from san_search.support.errors import InputError
from san_search.support.settings import Settings, pick
from san_search.support.user_code import UserCode
from san_search.text.data.backbone import Backbone
from san_search.text.data.examples import Examples
from san_search.text.data.features import Bags, FeatureSettings
from san_search.text.data.featurizer import WORDS, Featurizer
from san_search.text.data.terms import NO_TERMS
from san_search.text.methods.batches import Batches, BatchSettings
from san_search.text.methods.registry import weightless_network
from san_search.text.nn.cnn import WIDTHS
from san_search.text.nn.inputs import LARGE_BATCH_IDS, LARGE_BATCH_ROWS, Inputs
from san_search.text.nn.steps import Steps
from san_search.text.nn.transformer import Transformer
from san_search.text.task.trainer import GpuUse, measure_gpu
from san_search.text.training.fine_tuning import backbone_of, texts_per_labelled_row
from san_search.text.training.validation import ValidationSettings

#: A process's CUDA context and workspaces.
FIXED_GPU_BYTES = 1.5e9
#: Copies of the weights: themselves, the best so far, the gradient, Adam's two averages, and a fresh start.
WEIGHT_COPIES = 6
#: Copies of a batch: itself, after dropout, and room for the allocator.
BATCH_COPIES = 3
#: A measured peak is multiplied by this, for a fresh start and for trials with larger settings.
HEADROOM = 1.5
SMALL_GPU_BYTES = 16e9
#: For each stored id of a sparse batch: itself, its value and row, their sorted copies, and the sort's own room.
ID_BYTES = 64


@dataclass(frozen=True)
class Kind:
    """One of the kinds of training in a search."""

    settings: Settings
    #: Without any pretrained encoder's features, which are not made yet.
    examples: Callable[[], Examples]
    #: What a worker needs besides.
    sent: tuple[UserCode | Backbone, ...] = ()


def training_resources(kinds: Sequence[Kind], machines: list[Resources], on_gpu: OnGpu) -> Resources:
    """Return the resources for the most demanding kind of training. Refuse a request that no machine can meet."""
    settings = kinds[0].settings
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
        use = _gpu_use(kinds, on_gpu)
        cpus_per_gpu = max(each.get("CPU", 0) / each["GPU"] for each in with_gpus)
        count = trials_that_fit(use.peak_bytes, use.total_bytes, cpus_per_gpu, settings)
    return {"CPU": threads, "GPU": int(10_000 / count) / 10_000}


def _gpu_use(kinds: Sequence[Kind], on_gpu: OnGpu) -> GpuUse:
    """Measure the memory on a free GPU. Without one, estimate it and assume a small GPU, as Ray knows no sizes."""
    estimates = [_networks(it.settings) * (gpu_bytes(it.examples(), it.settings) - FIXED_GPU_BYTES) for it in kinds]
    estimate, largest = max(zip(estimates, kinds, strict=True), key=lambda pair: pair[0])
    examples = largest.examples()
    if largest.settings.get("tuned_layers"):
        examples = _at_full_length(examples, largest.settings)
    if not (measured := on_gpu(partial(measure_gpu, largest.settings, examples, *largest.sent))):
        return GpuUse(FIXED_GPU_BYTES + estimate, SMALL_GPU_BYTES)
    return GpuUse(FIXED_GPU_BYTES + HEADROOM * _networks(largest.settings) * measured.peak_bytes, measured.total_bytes)


def _networks(settings: Settings) -> int:
    """Return how many networks a training keeps on the GPU. Cross-validation keeps one for each fold."""
    own = pick(ValidationSettings, settings)
    return own.scored_folds or own.cross_folds if own.validation == "cross" else 1


def _at_full_length(examples: Examples, settings: Settings) -> Examples:
    """Return stand-ins for a fine-tuning's rows, each with as many tokens as the encoder reads."""
    backbone, rows = backbone_of(settings), len(examples.bags)
    assert backbone
    length = backbone.tokens_read(settings["pretrained_tokens"])
    ids, values = (np.broadcast_to(one, rows * length) for one in (np.int32(0), np.float32(1)))
    bags, featurizer = (
        Bags(length * np.arange(rows + 1), ids, values),
        Featurizer(pick(FeatureSettings, settings), {WORDS: NO_TERMS}),
    )
    return replace(examples, bags=bags, featurizer=featurizer, dev=examples.dev[:LARGE_BATCH_ROWS], left_out=None)


def trials_that_fit(needed: float, memory: float, cpus_per_gpu: float, settings: Settings) -> int:
    """Return how many trials share a GPU. More than the CPUs can feed would only lower each one's memory limit."""
    return max(1, int(min(0.9 * memory / needed, cpus_per_gpu / settings["threads"])))


def gpu_bytes(examples: Examples, settings: Settings) -> float:
    if backbone := backbone_of(settings):
        return FIXED_GPU_BYTES + _fine_tuning_bytes(Transformer(backbone, settings["tuned_layers"]), examples, settings)
    network = weightless_network(examples, settings)
    weights = sum(weight.nbytes for weight in network.parameters())
    resident = examples.bags.ids.nbytes + examples.bags.values.nbytes
    return FIXED_GPU_BYTES + WEIGHT_COPIES * weights + resident + BATCH_COPIES * _batch_bytes(examples, settings)


def _fine_tuning_bytes(transformer: Transformer, examples: Examples, settings: Settings) -> float:
    """Return a generous estimate, with activations measured in float32 on texts of the greatest length."""
    length = transformer.backbone.tokens_read(settings["pretrained_tokens"])
    domains = len(np.unique(examples.domain[: examples.dev.start]))
    rows = domains * settings["batch_size"] * texts_per_labelled_row(settings)
    tuned, whole = (sum(it.nbytes for it in each.parameters()) for each in (transformer, transformer.backbone.model))
    # The best network so far has its own copy of the frozen weights on the GPU.
    return WEIGHT_COPIES * tuned + 2 * whole + rows * length * transformer.bytes_per_token(length)


def _batch_bytes(examples: Examples, settings: Settings) -> float:
    """Estimate the memory for one step's rows or for one prediction batch, whichever is larger."""
    batches = Batches(examples, Inputs(examples.bags), pick(BatchSettings, settings), Steps())
    from_each = max(
        3 * batches.size + 2 * batches.unlabeled_size, settings.get("discriminator_steps", 0) * batches.size
    )
    rows = max(len(batches.mixed) * from_each, LARGE_BATCH_ROWS)
    per_row = len(examples.bags.ids) / len(examples.bags)
    tokens = max(len(batches.mixed) * from_each * per_row, min(LARGE_BATCH_ROWS * per_row, LARGE_BATCH_IDS))
    if settings["encoder"] == "mlp":
        hidden = settings.get("first_hidden", len(examples.labels)) + settings.get("second_hidden", 0)
        return ID_BYTES * max(tokens, LARGE_BATCH_ROWS * per_row) + 8 * rows * hidden
    if settings["encoder"] == "lstm":
        return 4 * tokens * (settings["embedding_size"] + 8 * settings["lstm_size"])
    return 4 * tokens * (sum(WIDTHS) * settings["embedding_size"] + len(WIDTHS) * settings["kernels"])
