"""Plant wrong labels in training rows, and count how many of the rows that a search lists as mislabelled are those.

    python -m benchmarks.mislabelled FOLDER [--tasks NAME ...] [--shares 0 0.05] [--seed N]

FOLDER is that of benchmarks.auto. Test rows are left out of the data.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import san_search
from benchmarks.auto import SUITE
from san_search.text.reports.search import MISTAKES

TASKS = [*SUITE, "sentences", "requests"]
#: Each is one trial of ridge, which is what most of a bare search's blends are made of.
FEATURES = {
    "words": {"characters": 5, "pretrained": "none"},
    "with an encoder": {"characters": 5, "pretrained": "auto", "pretrained_weight": 1.5},
}


def labelled_rows(folder: Path, task: str) -> pd.DataFrame:
    if task != "sentences":
        rows = pd.read_csv(
            folder / ("suite" if task in SUITE else "kinds") / f"{task}.csv", dtype=str, keep_default_na=False
        )
        return rows[(rows["label"] != "") & (rows["split"] != "test")].reset_index(drop=True)
    files = sorted((folder / task).glob("*_labelled.txt"))
    lines = [(*it.rsplit("\t", 1), file.stem) for file in files for it in file.read_text().split("\n") if it]
    return pd.DataFrame(lines, columns=["text", "label", "domain"]).assign(split="train")


def planted(rows: pd.DataFrame, share: float, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Give so many of the rows another class at random, and return the rows with a mask of those."""
    random = np.random.default_rng(seed)
    codes, classes = pd.factorize(rows["label"])
    wrong = random.random(len(rows)) < share
    codes = (codes + wrong * random.integers(1, len(classes), len(rows))) % len(classes)
    return rows.assign(label=classes[codes]), wrong


def listed(rows: pd.DataFrame, settings: dict, store: Path) -> list[int]:
    space = {"method": "ridge", "settings": {"blend": 2, **settings}, "space": {"ngrams": {"choices": [2]}}}
    result = san_search.run(space, data=rows, trials=1, store=store)
    found = json.loads(Path(result["report"]).with_name(MISTAKES).read_text())
    return [it["row"] - 1 for it in found["mislabelled"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tasks", nargs="*", choices=TASKS, default=TASKS)
    parser.add_argument("--shares", nargs="*", type=float, default=[0, 0.05])
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as store:
        for task in given.tasks:
            for share in given.shares:
                rows, wrong = planted(labelled_rows(given.folder, task), share, given.seed)
                for name, settings in FEATURES.items():
                    found = listed(rows, settings, Path(store))
                    counts = f"{len(found)} listed, {wrong[found].sum()} of them among the {wrong.sum()} planted"
                    print(f"{task}, {share:.0%} planted, {name}: {counts}", flush=True)


if __name__ == "__main__":
    main()
