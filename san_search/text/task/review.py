"""What helps a user to judge a finished search: its leaderboard, and the winner's mistakes on held-out rows."""

import json
from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np

from san_search.record.facts import Standing
from san_search.record.record import Record, Run
from san_search.record.winner import Winner
from san_search.support.settings import Settings, pick
from san_search.text.data.features import FeatureSettings
from san_search.text.evaluation.assessment import Origins, assess, probably_mislabelled
from san_search.text.inference.folder import calibration_of
from san_search.text.reports.search import MISTAKES
from san_search.text.task.meter import Meter
from san_search.text.task.source import Source
from san_search.text.task.trainer import HELD_OUT
from san_search.text.training.blend import Blend
from san_search.text.training.held_out import HeldOut
from san_search.text.training.scores import Scoring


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
        read.append(
            features.pretrained.rpartition("/")[2] + " with inner layers" * (features.pretrained_layers == "inner")
        )
    return f"{settings['method']} on {' + '.join(read)}"


def leads(source: Source, record: Record) -> dict[str, float]:
    """Compare each trial with the best of those that held out the most rows, on the rows that both held out.

    The result is by the trial's key, and is empty if all have held out the same rows, as their scores then compare.
    """
    trials = [run for run in record.runs["trial"] if run.state == "COMPLETE"]
    kept = {run.key: run for run in trials if HELD_OUT in record.files(run)}
    if len({run.outcome.get("held_out_rows") for run in kept.values()}) < 2:
        return {}
    held = {key: HeldOut.from_bytes(record.files(run).read(HELD_OUT)) for key, run in kept.items()}
    best = max(kept.values(), key=lambda run: (len(held[run.key].rows), record.merit(run)))
    corpus, scoring = source.corpus, Scoring.of(source.corpus, record.spec.settings)

    def lead(run: Run) -> float:
        # The weakest trials of a long search have kept only their scores.
        if run.key not in held:
            return record.merit(run) - record.merit(best)
        rows = np.intersect1d(held[run.key].rows, held[best.key].rows)
        truth, domain = corpus.codes("label")[rows], corpus.codes("domain")[rows]
        ours, theirs = (scoring.score(truth, held[it.key].at(rows), domain) for it in (run, best))
        return record.spec.objective.sign * (ours - theirs)

    return {run.key: lead(run) for run in trials}


def leaderboard(
    source: Source, meter: Meter, record: Record, winner: Winner, leads: Mapping[str, float]
) -> list[Standing]:
    families: dict[str, list[Run]] = {}
    candidates = [run for run in record if run.role in ("trial", "baseline") and "repeat" not in run.place]
    scored = [run for run in candidates if run.state == "COMPLETE"]
    for run in sorted(scored, key=lambda run: leads.get(run.key, record.merit(run)), reverse=True):
        families.setdefault(family(record.settings_of(run), source.corpus.is_text), []).append(run)
    board: list[Standing] = []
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
                "predict_seconds": meter.latency_ms(record.settings_of(best), best.outcome),
                "share": sum(it.share for it in own) if own else None,
                "added": sum(it.added for it in own) if own else None,
            }
        )
        if best.key in leads:
            board[-1]["lead"] = leads[best.key]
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
    probabilities = (
        Blend.from_json(record.facts["blend"]["blend"]).combine(corpus.target, each) if winner.members else each[0]
    )
    if calibration := calibration_of(record.model(winner.key)):
        probabilities = calibration.apply(probabilities)
    domains = np.array(corpus.domains, object)[corpus.codes("domain")[rows]]

    def texts(rows: np.ndarray) -> Sequence[object] | None:
        return corpus.table["text"].take(rows) if corpus.is_text else None

    # A member that trained only one fold would leave most rows unchecked.
    widest = max(held_out, key=lambda held: len(held.rows))
    checked, answers = (widest.rows, widest.probabilities) if len(widest.rows) > len(rows) else (rows, probabilities)
    groups, least = corpus.fold_groups[rows], record.spec.settings["least_domain_rows"]
    judge, target = Scoring.of(corpus, record.spec.settings).held_out, corpus.target
    found = {
        "assessment": assess(
            judge(labels[rows], probabilities),
            target,
            domains,
            texts(rows),
            Origins(rows, corpus.place_of),
            groups,
            least,
        ),
        "mislabelled": probably_mislabelled(
            judge(labels[checked], answers), answers, target, texts(checked), Origins(checked, corpus.place_of)
        ),
        "checked": len(checked),
    }
    record.outputs.write(MISTAKES, json.dumps(found).encode())
