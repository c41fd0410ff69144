"""Compare `train` with no flags to `--method linear` on files of many kinds. It should be within 3 points on each.

FOLDER holds `suite` (intents.csv, questions.csv, stars.csv and languages.csv) and `sentences`, the UCI sentences.
The other files are made from those and from FDU-MTL.
"""

import argparse
import shutil
import time
from pathlib import Path

import numpy as np
import pandas as pd

import san_search
from benchmarks.awkward import labelled_rows
from san_search.cli.options import settings as parse_settings


def with_split(known: pd.DataFrame, test: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([known.assign(split="train"), test.assign(split="test")], ignore_index=True)


def files(folder: Path) -> dict[str, Path | pd.DataFrame]:
    """Return the suite and the files derived from it, by name. No derived file holds a test row of the suite."""
    suite = {name: folder / "suite" / f"{name}.csv" for name in ("intents", "questions", "stars", "languages")}
    reviews = labelled_rows("fdu-mtl")[["text", "label", "domain"]].drop_duplicates("text")
    sentences = labelled_rows(str(folder / "sentences"))[["text", "label"]]
    intents = pd.read_csv(suite["intents"]).query("split == 'train'").dropna(subset="label")
    intents = intents[intents["label"].isin(intents["label"].value_counts().index[:75])]
    moods = sentences[: len(intents)]
    paired = {name: intents[name].to_numpy() + " " + moods[name].astype(str).to_numpy() for name in ("text", "label")}
    films = reviews["domain"] == "MR"
    long, small = reviews[~films].assign(domain="products"), reviews[films]
    plain, kinds = long[["text", "label"]], reviews[["text"]].assign(label=reviews["domain"])
    rare = pd.concat([plain[plain["label"] == 1][:2850], plain[plain["label"] == 0][:150]])
    return suite | {
        "sentences": folder / "sentences",
        "150 classes": pd.DataFrame(paired),
        "long, 2 classes": plain[:3000],
        "long, 16 classes": kinds[:5000].assign(label=kinds["label"][:3000]),
        "one class in 20": rare,
        # These two have more test rows than a fold would give them, so that their scores mean something.
        "200 rows": with_split(sentences[:200], sentences[200:1200]),
        "20 beside 5,000": with_split(pd.concat([long[:5000], small[:20]]), pd.concat([long[-1000:], small[-1000:]])),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--on", choices=["test", "dev"], default="test", help="use dev while changing the defaults")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    given = parser.parse_args()

    def measure(data: Path | pd.DataFrame, **call: object) -> tuple[float, float]:
        started = time.process_time()
        result = san_search.train(data, **call)
        shutil.rmtree(result["model"])
        return 100 * result[f"{given.on}_accuracy"], time.process_time() - started

    print("| file | `linear` | `train` | difference | in the worst seed | CPU-s a training |\n" + "|---" * 6 + "|")
    for name, data in files(given.folder).items():
        linear, _ = measure(data, method="linear")
        runs = [measure(data, seed=seed, settings=parse_settings(given.set)) for seed in range(given.seeds)]
        scores, seconds = np.array(runs).T
        gaps = f"{scores.mean() - linear:+.1f} | {scores.min() - linear:+.1f}"
        print(f"| {name} | {linear:.1f} | {scores.mean():.1f} | {gaps} | {np.median(seconds):.1f} |", flush=True)


if __name__ == "__main__":
    main()
