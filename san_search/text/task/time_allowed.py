"""`tuned_layers: auto` in a start list: as many layers as the time allows.

The time is estimated from the data's size and the hardware. Nothing is timed, so the machine's load changes no plan.
"""

import math
from dataclasses import replace

import numpy as np

from san_search.search.recipe import Start
from san_search.support.errors import InputError
from san_search.support.machine import usable_cores
from san_search.support.settings import Settings
from san_search.text.data.backbone import ALL, PASS_COST
from san_search.text.data.corpus import Corpus
from san_search.text.data.encoder_choice import CORES_OF_A_GPU, USUAL_SECONDS
from san_search.text.data.examples import checked_split, encoder_cache
from san_search.text.data.features import AS_TIME_ALLOWS
from san_search.text.data.pretrained import has_bfloat16
from san_search.text.methods.registry import method_class
from san_search.text.nn.transformer import LEAST_BFLOAT16_WIDTH
from san_search.text.training import settings as training
from san_search.text.training.fine_tuning import backbone_of, texts_per_labelled_row
from san_search.text.training.gpu import verdict
from san_search.text.training.validation import choose_validation, enough_folds

#: The fine-tuning and its refit get this share of the time, less these seconds. Embedding takes the rest.
SHARE, LESS_SECONDS = 0.75, 45
#: On a single core the other trials cannot run beside the fine-tuning, so it gets this share.
SHARE_OF_ONE_CORE = 0.5
#: With a smaller share of its layers trained, an encoder gains little over a frozen one.
LEAST_LAYERS = 0.25
#: The texts' lengths are judged from about this many texts.
SAMPLE = 500
#: The seconds that one core with AVX2 spends on each weight for each token, in a training step and in a prediction.
TRAINING_SECONDS, READING_SECONDS = 110e-12, 42e-12
#: A core with instructions for bfloat16 trains this many times as fast. It predicts in float32.
BFLOAT16_SPEED = 1.6
#: The estimate is multiplied by this, for the checkpoints and for the other trials that share the machine.
MARGIN = 1.25


def with_time_allowed(start: Start, given: Settings, method: str, corpus: Corpus) -> tuple[Start, list[str]]:
    """Give each such entry its number of layers, or remove it, and return notes too. `method` is the default one."""
    points, notes = [], []
    for point in start.points:
        if point.get("tuned_layers") != AS_TIME_ALLOWS:
            points.append(point)
            continue
        values = {"method": method} | given | {key: it for key, it in point.items() if key in start.space}
        turned_off = "tuned_layers" not in start.space or ("pretrained" in start.fixed and given["pretrained"] == "")
        if turned_off or not corpus.is_text or not method_class(values["method"]).FINE_TUNING:
            continue
        layers, note = _layers(values, corpus, start.seconds)
        points += [point | {"tuned_layers": layers}] if layers else []
        notes.append(note)
    unused = start.space.get("tuned_layers") == {"choices": [0]} and not any("tuned_layers" in it for it in points)
    space = {key: it for key, it in start.space.items() if not (unused and key == "tuned_layers")}
    return replace(start, space=space, points=points), notes


def _layers(values: Settings, corpus: Corpus, budget: float | None) -> tuple[int | str, str]:
    """Return how many layers there is time to fine-tune, and a note that says so."""
    if values.get("pretrained", "") in ("", "none"):
        return 0, "fine-tuning is left out, as there is no pretrained encoder"
    changes = training.of_method(values["method"], values) | {"tuned_layers": ALL}
    try:
        settings = training.resolve(values["method"], training.DEFAULT_PRESET, corpus, changes)
    except InputError as error:
        return 0, f"fine-tuning is left out: {error}"
    seconds, name = _seconds_by_layers(values | settings, corpus), settings["pretrained"]
    share = SHARE if usable_cores() > 1 else SHARE_OF_ONE_CORE
    allowed = share * (budget or USUAL_SECONDS) - LESS_SECONDS
    if not (layers := max((count for count, took in seconds.items() if took <= allowed), default=0)):
        minutes = int((min(seconds.values()) + LESS_SECONDS) / share / 60) + 1
        advice = f"it needs --time {minutes}m or a GPU; if only a cluster's workers have one, --set device=cuda"
        return 0, f"fine-tuning is left out, as there is no time for it; {advice}"
    which = "all layers" if layers == max(seconds) else f"the top {layers} of the {max(seconds)} layers"
    took = f"about {seconds[layers] / 60:.0f} minutes" if seconds[layers] > 90 else "a minute or so"
    note = f"if the search gets that far, one trial fine-tunes {which} of {name}, which takes {took}"
    return ALL if layers == max(seconds) else layers, f"{note}; --set tuned_layers=0 leaves it out"


def _seconds_by_layers(settings: Settings, corpus: Corpus) -> dict[int, float]:
    """Estimate the time of a trial, its refit and the test score one after another, for each number of tuned layers."""
    backbone, split = backbone_of(settings), checked_split(corpus, settings)
    assert backbone
    known, depth = np.concatenate([split.train, split.dev]), backbone.depth
    sample = corpus.table["text"].take(known[:: len(known) // SAMPLE + 1]).to_pylist()
    length = float(np.mean([len(ids) for ids in backbone.tokenize(sample, settings["pretrained_tokens"])]))
    # A layer multiplies each token by twelve square matrices, and its attention reads the text's tokens twice.
    products = backbone.width * (12 * backbone.width + 2 * length)
    device = "cuda" if _has_gpu(settings["device"]) else "cpu"
    speed = CORES_OF_A_GPU if device == "cuda" else math.sqrt(settings["threads"])
    in_bfloat16 = device == "cpu" and backbone.width >= LEAST_BFLOAT16_WIDTH and has_bfloat16("cpu")
    to_train = products * TRAINING_SECONDS / speed / (BFLOAT16_SPEED if in_bfloat16 else 1)
    to_read = products * READING_SECONDS * length

    validation = (
        choose_validation(corpus, settings) if settings.get("validation", "auto") == "auto" else settings["validation"]
    )
    folds = settings.get("scored_folds") or enough_folds(corpus, settings) if validation == "cross" else 1
    # Each domain gives a step as many rows as the largest does.
    sizes = np.unique(corpus.codes("domain")[known], return_counts=True)[1]
    epochs = settings.get("epochs") or settings["warmup_epochs"] + settings["rplr_epochs"]
    steps = epochs * (0.8 * folds + 1) * sizes.max() / settings["batch_size"]
    trained = steps * settings["batch_size"] * len(sizes) * texts_per_labelled_row(settings)
    predicted = epochs * 0.2 * folds * len(known)

    per_tuned = (trained * length + steps * PASS_COST[device]) * to_train + predicted * to_read / speed
    is_cached = backbone.stack and encoder_cache(corpus, settings | {"tuned_layers": 1}, None)
    per_frozen = (len(known) + len(split.unlabeled) if is_cached else trained + predicted) * to_read / speed
    # The saved model predicts the test rows on the CPU.
    testing = depth * len(split.test) * to_read / max(math.sqrt(usable_cores() / 2), 1)
    counts = range(max(int(LEAST_LAYERS * depth), 1) if backbone.stack else depth, depth + 1)
    return {count: MARGIN * (count * per_tuned + (depth - count) * per_frozen + testing) for count in counts}


def _has_gpu(device: str) -> bool:
    """Return whether there is a GPU. One that fails its check only for now, as when it is full, still counts."""
    return device == "cuda" or (device == "auto" and (verdict().use != "cpu" or not verdict().lasting))
