"""`tuned_layers: auto` in a start list: as many layers as the time allows, judged from a measured step."""

import timeit
from dataclasses import replace

import numpy as np
import torch

from san_search.data.backbone import ALL
from san_search.data.corpus import Corpus
from san_search.data.encoder_choice import CORES_OF_A_GPU
from san_search.data.examples import checked_split
from san_search.data.features import AS_TIME_ALLOWS, NO_TERMS, FeatureSettings, Featurizer
from san_search.errors import InputError
from san_search.methods.registry import method_class
from san_search.nn.transformer import Transformer
from san_search.settings import Settings, pick
from san_search.tasks.task import Start
from san_search.training import settings as training
from san_search.training.card import verdict
from san_search.training.fine_tuning import backbone_of, texts_per_labelled_row
from san_search.training.validation import choose_validation, enough_folds

#: Without `--time`, the whole search should end within this many seconds.
USUAL_SECONDS = 900
#: The fine-tuning and its refit get this share of the time, less these seconds. Embedding takes the rest.
SHARE, LESS_SECONDS = 0.75, 45
#: With a smaller share of its layers trained, an encoder gains little over a frozen one.
LEAST_LAYERS = 0.25
#: The step is measured on about this many tokens, and the texts' lengths are judged from about this many texts.
STEP_TOKENS, SAMPLE = 300, 500
#: The fastest of these steps counts. The first takes over twice as long as the rest, because its memory is new.
REPEATS = 3
#: For the optimizer, the checkpoints, and the other trials that share the machine.
BESIDE_THE_PASSES = 1.2


def with_time_allowed(start: Start, given: Settings, method: str, corpus: Corpus) -> tuple[Start, list[str]]:
    """Give each such entry its number of layers, or take it out. Gives notes too. `method` is the search's own."""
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
    if values.get("pretrained", "") in ("", "none"):
        return 0, "fine-tuning is left out, as there is no pretrained encoder"
    known = training.rules(values["method"])
    changes = {key: it for key, it in values.items() if key in known} | {"tuned_layers": ALL}
    try:
        settings = training.resolve(values["method"], training.DEFAULT_PRESET, corpus, changes)
    except InputError as error:
        return 0, f"fine-tuning is left out: {error}"
    seconds, name = _seconds_by_layers(values | settings, corpus), settings["pretrained"]
    allowed = SHARE * (budget or USUAL_SECONDS) - LESS_SECONDS
    if not (layers := max((count for count, took in seconds.items() if took <= allowed), default=0)):
        minutes = int((min(seconds.values()) + LESS_SECONDS) / SHARE / 60 * 1.1) + 1
        needs = f"it needs --time {minutes}m or a GPU; if only a cluster's workers have one, --set device=cuda"
        return 0, f"fine-tuning is left out, as there is no time for it; {needs}"
    which = "all layers" if layers == max(seconds) else f"the top {layers} of the {max(seconds)} layers"
    took = f"about {seconds[layers] / 60:.0f} minutes" if seconds[layers] > 90 else "a minute or so"
    note = f"if the search gets that far, one trial fine-tunes {which} of {name}, which takes {took}"
    return ALL if layers == max(seconds) else layers, f"{note}; --set tuned_layers=0 leaves it out"


def typical_rows(lengths: np.ndarray, count: int) -> np.ndarray:
    """The middle row of each of `count` equal bands of length. A step on one very short text would be all overhead."""
    return np.argsort(lengths, kind="stable")[((np.arange(count) + 0.5) * len(lengths) / count).astype(int)]


def _seconds_by_layers(settings: Settings, corpus: Corpus) -> dict[int, float]:
    """The time of a trial, its refit and the test score one after another, for each number of tuned layers."""
    backbone, split = backbone_of(settings), checked_split(corpus, settings)
    assert backbone
    known = np.concatenate([split.train, split.dev])
    sample = corpus.content.take(known[:: len(known) // SAMPLE + 1])
    texts = Featurizer(pick(FeatureSettings, settings), NO_TERMS).transform(sample)
    length = len(texts.ids) / len(texts)
    step = texts.take(typical_rows(np.diff(texts.offsets), int(STEP_TOKENS / length) + 1))
    transformer, threads = Transformer(backbone, ALL), torch.get_num_threads()
    torch.set_num_threads(settings["threads"])
    try:
        both = min(timeit.repeat(lambda: transformer(step).square().sum().backward(), number=1, repeat=REPEATS))
        with torch.no_grad():
            forward = min(timeit.repeat(lambda: transformer.eval()(step), number=1, repeat=REPEATS))
    finally:
        torch.set_num_threads(threads)
    on_gpu = settings["device"] == "cuda" or (settings["device"] == "auto" and verdict().use != "cpu")
    per_text = BESIDE_THE_PASSES * length / len(step.ids) / (CORES_OF_A_GPU if on_gpu else 1)
    validation = (
        choose_validation(corpus, settings) if settings.get("validation", "auto") == "auto" else settings["validation"]
    )
    folds = settings.get("scored_folds") or enough_folds(corpus, settings) if validation == "cross" else 1
    # Each domain gives a step as many rows as the largest does.
    sizes = np.unique(corpus.codes("domain")[known], return_counts=True)[1]
    epochs = settings.get("epochs") or settings["warmup_epochs"] + settings["rplr_epochs"]
    trained = epochs * sizes.max() * len(sizes) * (0.8 * folds + 1)
    trained *= texts_per_labelled_row(settings)
    predicted, depth = epochs * 0.2 * folds * len(known), backbone.depth
    counts = range(max(int(LEAST_LAYERS * depth), 1) if backbone.stack else depth, depth + 1)
    of_tuned, of_frozen = trained * both + predicted * forward, len(known) * forward
    return {
        count: per_text * ((count * of_tuned + (depth - count) * of_frozen) / depth + len(split.test) * forward)
        for count in counts
    }
