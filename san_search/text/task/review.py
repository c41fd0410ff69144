"""What helps a user to judge a finished search: its leaderboard, and the winner's mistakes on held-out rows."""

import json
import time
from collections.abc import Sequence
from functools import reduce

import numpy as np
import pyarrow as pa

from san_search.record.facts import Standing
from san_search.record.record import Record, Run
from san_search.record.winner import Winner
from san_search.support.settings import Settings, pick
from san_search.text.data.features import FeatureSettings
from san_search.text.data.pretrained import Pretrained, load_embedder
from san_search.text.evaluation.assessment import assess, probably_mislabelled
from san_search.text.inference.folder import calibration_of
from san_search.text.reports.search import MISTAKES
from san_search.text.task.source import Source
from san_search.text.task.trainer import HELD_OUT
from san_search.text.training.blend import Blend
from san_search.text.training.fine_tuning import with_frozen_layers
from san_search.text.training.held_out import HeldOut

#: The features are timed on so many training rows, and an encoder on as many of them as have so many characters.
TIMED_ROWS, TIMED_CHARACTERS = 200, 1500


def family(settings: Settings, is_text: bool) -> str:
    features = pick(FeatureSettings, settings)
    if features.tuned_layers:
        return f"{settings['method']} on fine-tuned {features.pretrained.rpartition('/')[2]}"
    read = [] if is_text else ["counts"]
    if is_text and features.ngrams:
        read.append("words")
    if is_text and features.characters:
        read.append("characters")
    if features.pretrained:
        read.append(features.pretrained.rpartition("/")[2])
    return f"{settings['method']} on {' + '.join(read)}"


def leaderboard(source: Source, record: Record, winner: Winner) -> list[Standing]:
    families: dict[str, list[Run]] = {}
    candidates = [run for run in record if run.role in ("trial", "baseline") and "repeat" not in run.place]
    scored = [run for run in candidates if run.state == "COMPLETE"]
    for run in sorted(scored, key=record.merit, reverse=True):
        families.setdefault(family(record.settings_of(run), source.corpus.is_text), []).append(run)
    board: list[Standing] = []
    clock = _Clock(source)
    for name, runs in families.items():
        best, own = runs[0], [it for it in winner.members if it.trial in {run.number for run in runs}]
        board.append(
            {
                "family": name,
                "role": best.role,
                "number": best.number,
                "score": best.score or 0,
                "rows": best.outcome.get("held_out_rows"),
                "train_seconds": best.seconds,
                "predict_seconds": clock.per_thousand(record.settings_of(best), best.outcome.get("predict_seconds")),
                "share": sum(it.share for it in own) if own else None,
                "added": sum(it.added for it in own) if own else None,
            }
        )
    return board


def write_mistakes(source: Source, record: Record, winner: Winner) -> None:
    """Assess the winner's predictions for the rows that its trainings held out. No test row is among them."""
    corpus, folders = source.corpus, [record.files(run) for run in winner.runs(record)]
    if not all(HELD_OUT in folder for folder in folders):
        record.outputs.remove(MISTAKES)
        return
    held_out = [HeldOut.from_bytes(folder.read(HELD_OUT)) for folder in folders]
    rows = reduce(np.intersect1d, (each.rows for each in held_out))
    each, labels = [held.at(rows) for held in held_out], corpus.codes("label")
    probabilities = Blend.from_json(record.facts["blend"]["blend"]).combine(each) if winner.members else each[0]
    if calibration := calibration_of(record.model(winner.key)):
        probabilities = calibration.apply(probabilities)
    domains = np.array(corpus.domains, object)[corpus.codes("domain")[rows]]

    def texts(rows: np.ndarray) -> Sequence[object] | None:
        return corpus.table["text"].take(rows) if corpus.is_text else None

    # A member that trained only one fold would leave most rows unchecked.
    widest = max(held_out, key=lambda held: len(held.rows))
    checked, answers = (widest.rows, widest.probabilities) if len(widest.rows) > len(rows) else (rows, probabilities)
    groups, least = corpus.fold_groups[rows], record.spec.settings["least_domain_rows"]
    found = {
        "assessment": assess(labels[rows], probabilities, domains, corpus.labels, texts(rows), rows + 1, groups, least),
        "mislabelled": probably_mislabelled(labels[checked], answers, corpus.labels, texts(checked), checked + 1),
        "checked": len(checked),
    }
    record.outputs.write(MISTAKES, json.dumps(found).encode())


class _Clock:
    """Times the making of features from training rows."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._encoders: dict[Pretrained, float] = {}

    def per_thousand(self, settings: Settings, of_network: float | None) -> float | None:
        """Return the seconds to predict 1,000 rows. `of_network` is a trial's time for one row with ready features."""
        if not of_network:
            return of_network
        features = 0 if settings.get("tuned_layers") else self._per_row(settings)
        return 1000 * (with_frozen_layers(of_network, self.source.corpus, settings) + features)

    def _per_row(self, settings: Settings) -> float:
        examples = self.source.examples(settings)
        rows = examples.rows[examples.train][:: len(examples.train) // TIMED_ROWS + 1]
        content, embedded = self.source.corpus.content.take(rows), examples.featurizer.embedded
        vectors = embedded.embeddings.of(content["text"].to_pylist()) if embedded else None
        started = time.perf_counter()
        examples.featurizer.transform(content, vectors)
        seconds = (time.perf_counter() - started) / len(rows)
        return seconds + (self._of_encoder(embedded.embeddings.encoder, content) if embedded else 0)

    def _of_encoder(self, encoder: Pretrained, content: pa.Table) -> float:
        if encoder not in self._encoders:
            texts, embedder = content["text"].to_pylist(), load_embedder(encoder)
            texts = sorted(texts, key=len)[len(texts) // 2 :]
            texts = texts[: 1 + int(np.searchsorted(np.cumsum([len(text) for text in texts]), TIMED_CHARACTERS))]
            started = time.perf_counter()
            embedder(texts)
            self._encoders[encoder] = (time.perf_counter() - started) / len(texts)
        return self._encoders[encoder]
