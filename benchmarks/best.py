"""Score the `best` preset, its ablations and the linear model on test, over five folds or seeds."""

import argparse
import shutil
import time

import numpy as np
from scipy import stats

import san_search
from san_search.cli.options import settings as parse_settings
from san_search.text.data.sources import load_corpus
from san_search.text.training.settings import resolve

#: A plain classifier: SAN's network without its adversary, its pseudo-labels and the noise of its Gaussian layer.
PLAIN = {"lambda_adv": 0, "lambda_rplr": 0, "sigma_init": 1e-9}
ONE = {"members": 1, "linear_share": 0}
VARIANTS = {
    "best": {},
    "one network": ONE,
    "one, no pseudo-labels": ONE | {"lambda_rplr": 0},
    "one, pseudo-labels": ONE | {"lambda_rplr": 1},
    "one, batch norm": ONE | {"classifier_norm": "domain"},
    "one, plain": ONE | PLAIN,
    "one, tf-idf": ONE | {"weighting": "tfidf"},
    "linear": None,
    "linear, same features": None,
}
FEATURES = "max_features", "ngrams", "weighting", "pretrained", "pretrained_weight"


def interval(scores: np.ndarray) -> str:
    half = stats.t.ppf(0.975, len(scores) - 1) * stats.sem(scores)
    return f"{100 * scores.mean():.2f} ± {100 * half:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=["best", "linear"])
    parser.add_argument("--adaptation", action="store_true", help="the mean over every domain as the target")
    given = parser.parse_args()
    corpus, changes = load_corpus(given.data), parse_settings(given.set)
    best = resolve("san", "best", corpus, changes)
    protocols = [{"protocol": "adaptation", "target": name} for name in corpus.domains] if given.adaptation else [{}]
    objective, first = best["objective"], None
    for name in given.variants:
        if (own := VARIANTS[name]) is None:
            copied = ("objective",) if name == "linear" else ("objective", *FEATURES)
            call, own = {"method": "linear"}, {key: best[key] for key in copied}
        else:
            call, own = {"preset": "best"}, changes | own
        started, scores = time.process_time(), np.zeros((5, len(protocols), 2))
        for repeat, place in np.ndindex(scores.shape[:2]):
            fold = 0 if corpus.table["split"].is_valid().to_numpy().any() else repeat
            result = san_search.train(given.data, fold=fold, seed=repeat, settings=own | protocols[place], **call)
            scores[repeat, place] = result[f"test_{objective}"], result["test_accuracy_without_repeats"]
            shutil.rmtree(result["model"])
        whole, fresh = scores.mean(1).T
        against = "" if first is None else f", {interval(whole - first)} against {given.variants[0]}"
        first = whole if first is None else first
        seconds = (time.process_time() - started) / scores[..., 0].size
        print(f"{name}: {interval(whole)}{against}; {seconds:.0f} CPU-s each")
        print(f"  {np.round(100 * whole, 2).tolist()}; accuracy without repeated rows {interval(fresh)}", flush=True)


if __name__ == "__main__":
    main()
