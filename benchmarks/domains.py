"""Search two tasks with domains, and score the winner on test beside a pooled model and a model for each domain.

FOLDER holds `suite/stars.csv` and `fdu-mtl`. In `audiences`, each SST-5 text goes to one of two readers, of whom one
wants the good reviews and the other the bad ones. `fdu-100` is FDU-MTL with 100
labelled rows of each domain, and no unlabeled ones. Both rivals are ridge with the features of the search's best trial
of ridge, whose penalty is chosen by cross-validation.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import san_search
from san_search.text.data.readers import read_task_folder
from san_search.text.data.splits import TEST, TRAIN


def audiences(folder: Path) -> pd.DataFrame:
    rows = pd.read_csv(folder / "suite/stars.csv").dropna(subset="label")
    grades = rows["label"].astype(int)
    rows["domain"] = np.random.default_rng(0).choice(["fan", "cynic"], len(rows))
    return rows.assign(label=np.where(rows["domain"] == "fan", grades > 3, grades < 3))


def fdu_100(folder: Path) -> pd.DataFrame:
    corpus = read_task_folder(folder / "fdu-mtl", "", lambda path: "cp1252" if path.name[:3] == "MR." else "utf-8")
    rows = corpus.table.to_pandas().dropna(subset="label")
    rows["domain"] = np.array(corpus.domains)[rows["domain"]]
    train, test = (rows[rows["split"] == code] for code in (TRAIN, TEST))
    return pd.concat(
        [train.groupby("domain").sample(100, random_state=0).assign(split="train"), test.assign(split="test")]
    )


def main() -> None:
    tasks = {"audiences": audiences, "fdu-100": fdu_100}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tasks", nargs="+", choices=tasks, default=tasks)
    given = parser.parse_args()
    for name in given.tasks:
        with tempfile.TemporaryDirectory() as store:
            rows, started = tasks[name](given.folder), time.perf_counter()
            result = san_search.run("auto", data=rows, store=store)
            seconds, worth = time.perf_counter() - started, result["domain_worth"]
            fixed = result["trials"][worth["trial"]]["params"] | {"domain_weight": 0, "blend": 1}
            space = {
                "method": fixed.pop("method"),
                "settings": fixed,
                "space": {"class_weights": {"choices": ["none"]}},
            }
            pooled, separate = (
                san_search.run(space, data=rows, store=store, trials=1, settings={"domain_weight": weight})
                for weight in (0, 10_000)
            )
            scores = (100 * it["best"]["test_accuracy"] for it in (result, pooled, separate))
            print(name, "ours {:.1f}, pooled {:.1f}, separate {:.1f}".format(*scores), f"in {seconds:.0f} s", worth)


if __name__ == "__main__":
    main()
