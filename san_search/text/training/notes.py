"""Notes that tell a user how the data will affect a training."""

from collections.abc import Sequence

import numpy as np

from san_search.support.settings import Settings
from san_search.text.data.corpus import Corpus
from san_search.text.data.examples import Examples
from san_search.text.training.tuned import BENCHMARK_FILES, tuned_settings

#: Classes count as imbalanced when the rarest has less than this share of the commonest's rows.
IMBALANCE = 0.2
FEW_DEV_ROWS = 100


def training_notes(examples: Examples, settings: Settings) -> list[str]:
    train, seen = len(examples.train), examples.dev.start
    labelled, present = set(examples.domain[:train]), set(examples.domain[:seen])
    # A blend's members are refitted on dev too.
    learnt_from = np.r_[examples.label[:train], examples.label[seen:] if settings.get("blend") else []].astype(int)
    counts, train = examples.target.counts(learnt_from), len(learnt_from)
    notes = []
    if "lambda_adv" in settings and len(present) == 1:
        alone = examples.domains[examples.domain[0]]
        reason = "there is one domain" if len(examples.domains) == 1 else f"only the domain {alone!r} has training rows"
        notes.append(f"{reason}, so there is no adversary: its settings have no effect")
    if "lambda_rplr" in settings and not examples.unlabeled:
        notes.append("there are no unlabeled rows, so there is no RPLR: lambda_rplr has no effect")
    if settings["method"] == "ups-mtl-plus" and not examples.unlabeled:
        notes.append("there are no unlabeled rows, so this is sp-mtl; ups-mtl reads the text of dev instead")
    if bare := [examples.domains[code] for code in sorted(present - labelled)]:
        notes.append(f"no labelled training rows in {_some(bare)}; such a domain counts only as unlabeled text")
    if absent := [examples.labels[code] for code in np.flatnonzero(counts == 0)]:
        notes.append(f"no training row has the label {_some(absent)}, so it cannot be learned")
    rarest = np.where(counts > 0, counts, train).argmin()
    if counts[rarest] < IMBALANCE * counts.max() and settings["objective"] == "accuracy":
        weighing = " --set class_weights=balanced" if settings.get("class_weights") == "none" else ""
        notes.append(
            f"the classes are imbalanced: the rarest, {examples.labels[rarest]!r}, has {counts[rarest]:,} of the "
            f"{train:,} training rows, and the commonest has {counts.max():,}. Accuracy hides how a rare class does; "
            f"consider --set objective=macro_f1{weighing}"
        )
    if settings.get("near_copies") == "apart":
        notes.append(
            "near_copies is apart, so near-copies may stand on both sides of the split and raise the scores; "
            "--set near_copies=together keeps them in one fold"
        )
    if len(examples.dev) < FEW_DEV_ROWS and settings.get("validation") != "cross":
        notes.append(f"dev has only {len(examples.dev)} rows, so differences between scores are mostly noise")
    return notes


def tuned_notes(corpus: Corpus, preset: str, settings: Settings) -> list[str]:
    """Return a note if the resolved settings hold values that only this built-in corpus gets."""
    own = tuned_settings(settings["method"], preset, corpus)
    if settings.get("tuned_layers") or not any(settings.get(key) == it for key, it in own.items()):
        return []
    return [
        f"this uses settings that were tuned for {corpus.name}, which your own data does not get; "
        f"they stand under `tuned` in search_spaces/{BENCHMARK_FILES[corpus.name]}"
    ]


def _some(names: Sequence[object]) -> str:
    return ", ".join(map(repr, names[:5])) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
