"""One training in this process, without Ray, Optuna or MLflow."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from san_search.data.embeddings import Embeddings, in_this_process
from san_search.data.examples import prepare, without_embeddings
from san_search.data.features import FeatureSettings
from san_search.data.readers import ReadOptions
from san_search.data.sources import load_corpus
from san_search.inference.final_score import score_on_test
from san_search.inference.model import Model, save
from san_search.progress import Progress
from san_search.record.store import Location, Store, new_dated_folder
from san_search.settings import pick, plain_name
from san_search.training.loop import Training, choose_device
from san_search.training.notes import training_notes
from san_search.training.settings import DEFAULT_PRESET, resolve
from san_search.training.state import best_weights
from san_search.user_code import name_of


def train(
    data: Any,
    *,
    method: str | type | None = None,
    preset: str | None = None,
    fold: int | None = None,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    text: str | int | None = None,
    label: str | int | None = None,
    domain: str | int | None = None,
    group: str | int | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    header: bool | None = None,
    store: Location = None,
    progress: bool = False,
) -> dict[str, Any]:
    """Train once, save the best epoch on dev as a model, and score it on test. Returns what `train --json` prints.

    `data` is a built-in corpus, a file, a folder, or a pandas or Arrow table.
    """
    home = Store.at(store)
    changes = {plain_name(key): value for key, value in (settings or {}).items()} | {
        key: value for key, value in (("fold", fold), ("seed", seed)) if value is not None
    }
    corpus = load_corpus(data, ReadOptions(text, label, domain, encoding, header, separator, group), home.cache)
    resolved = resolve(name_of(method) or "san", preset or DEFAULT_PRESET, corpus, changes)
    with Progress(progress, "epochs") as bar:
        bar.status(f"preparing {corpus.name}")
        examples = prepare(corpus, without_embeddings(resolved), home.cache)
        notes = [*corpus.notes, *training_notes(examples, resolved)]
        bar.notes(notes)
        if encoder := pick(FeatureSettings, resolved).frozen_encoder:
            work = partial(in_this_process, device=choose_device(resolved["device"]).type)
            Embeddings(encoder, home.cache).fill(corpus.table["text"].to_pylist(), work, bar)
            examples = prepare(corpus, resolved, home.cache)
        training = Training(examples, resolved)
        while not training.done:
            training.run_epoch()
            bar.update(len(training.history), training.method.epochs, f"best on dev {training.score:.1%}")
    folder = new_dated_folder(home.models, corpus.name)
    save(folder, best_weights(training), examples, resolved, text)
    return {
        "data": corpus.name,
        "settings": resolved,
        **training.outcome,
        **score_on_test(Model(folder, home.cache), corpus),
        "parameters": training.parameters,
        "epoch_seconds": [epoch["seconds"] for epoch in training.history],
        "model": str(folder),
        "notes": notes,
    }
