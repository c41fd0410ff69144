"""Measure what SAN's parts add to a fine-tuned encoder, on FDU-MTL with few labels and with one domain left out.

Each repeat draws other labelled rows, or leaves out another domain. All variants share those rows and a seed, so the
differences from the plain head are paired. They are scored on rows of FDU-MTL's training files, never on its test rows.
Results are added to RESULTS as they come, so the same command resumes after a stop.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import san_search
from san_search.cli.options import settings as parse_settings
from san_search.text.data.sources import load_corpus
from san_search.text.data.splits import TEST

OFF = {"lambda_adv": 0, "lambda_rplr": 0}
VARIANTS = {
    "plain head": ("plain", {}),
    "private extractor": ("san", OFF),
    "and the adversary": ("san", OFF | {"lambda_adv": 0.05}),
    "and RPLR": ("san", OFF | {"lambda_rplr": 1}),
}


def drawn(rows: pd.DataFrame, protocol: str, repeat: int, labels: int, scored: int) -> pd.DataFrame:
    """Draw from each domain `labels` training rows, a quarter as many dev rows, and `labels` unlabeled rows."""
    rows = rows.sample(frac=1, random_state=repeat)
    place, domains = rows.groupby("domain").cumcount(), sorted(set(rows["domain"]))
    split = np.select(
        [place < labels, place < 1.25 * labels, place < 2.25 * labels], ["train", "dev", "unlabeled"], "test"
    )
    rows = rows.assign(split=split)
    if protocol == "few labels":
        rows = rows[place < 2.25 * labels + scored / len(domains)]
    else:
        target = rows["domain"] == domains[repeat % len(domains)]
        rows.loc[target & (rows["split"] != "test"), "split"] = "unlabeled"
        rows = rows[place < 2.25 * labels + np.where(target, scored, 0)]
    return rows.assign(
        label=rows["label"].mask(unlabeled := rows["split"] == "unlabeled"), split=rows["split"].mask(unlabeled)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("results", type=Path)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--labels", type=int, default=16, help="labelled training rows of each domain")
    parser.add_argument("--scored", type=int, default=800)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    given, corpus = parser.parse_args(), load_corpus("fdu-mtl")
    common = {"pretrained": "english", "tuned_layers": 2, "pretrained_tokens": 64} | parse_settings(given.set)
    rows = corpus.table.select(["text", "label", "domain"]).to_pandas()
    rows = rows[(corpus.codes("split") != TEST) & rows["label"].notna() & (rows["text"] != "")].drop_duplicates("text")
    done = json.loads(given.results.read_text()) if given.results.exists() else {}
    for protocol in ("few labels", "one domain left out"):
        for repeat in range(given.repeats):
            for name, (method, changes) in VARIANTS.items():
                if (key := f"{protocol}/{repeat}/{name}") not in done:
                    table = drawn(rows, protocol, repeat, given.labels, given.scored)
                    done[key] = san_search.train(table, method=method, seed=repeat, settings=common | changes)[
                        "test_accuracy"
                    ]
                    given.results.write_text(json.dumps(done, indent=2))
        scores = {
            name: 100 * np.array([done[f"{protocol}/{it}/{name}"] for it in range(given.repeats)]) for name in VARIANTS
        }
        print(f"{protocol}: the plain head has {scores['plain head'].mean():.1f}")
        for name, other in zip(
            list(VARIANTS)[1:], ("plain head", "private extractor", "private extractor"), strict=True
        ):
            gains = scores[name] - scores[other]
            margin = stats.t.isf(0.025, given.repeats - 1) * stats.sem(gains)
            print(f"  {name}, against the {other}: {gains.mean():+.1f} ± {margin:.1f}", flush=True)


if __name__ == "__main__":
    main()
