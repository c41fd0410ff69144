"""Compare `run --data FILE`, with no other flag, to a script of your own on the same files and cores.

FOLDER holds `suite` (intents.csv, questions.csv, stars.csv and languages.csv), `kinds` (requests.csv and
entailment.csv) and `sentences`, the UCI sentences. PEER, if given, is a Python script that takes such a CSV file and
prints a JSON object with `test_accuracy`, `accuracy` or `micro_f1`.
Each search has an empty store, so it embeds its texts itself. The encoders must be downloaded already.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from san_search.text.data.sources import load_corpus
from san_search.text.data.splits import SplitSettings, split_corpus

SUITE = ("intents", "questions", "stars", "languages")
KINDS = ("requests", "entailment")


def write_sentences(folder: Path, path: Path, shuffled: bool) -> Path:
    """Write the sentences as CSV with the test rows of fold 0 marked, so that both sides score the same rows."""
    corpus = load_corpus(folder / "sentences")
    rows = corpus.table.select(["text"]).to_pandas()
    rows["label"] = np.array(corpus.labels)[corpus.codes("label")]
    rows["domain"] = np.array(corpus.domains)[corpus.codes("domain")]
    rows["split"] = np.where(rows.index.isin(split_corpus(corpus, SplitSettings()).test), "test", "train")
    if shuffled:
        rows["label"] = np.random.default_rng(0).permutation(rows["label"])
    rows.to_csv(path, index=False)
    return path


def timed(*arguments: object) -> tuple[Any, float]:
    """Run Python with these arguments, and return its last line as JSON and its wall time."""
    started = time.perf_counter()
    printed = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    if printed.returncode:
        sys.exit(printed.stderr)
    return json.loads(printed.stdout.splitlines()[-1]), time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("peer", type=Path, nargs="?")
    names = [*SUITE, *KINDS, "sentences", "random"]
    parser.add_argument("--files", nargs="+", choices=names, default=names)
    parser.add_argument("--keep", type=Path, help="a new folder in which the stores stay")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    given = parser.parse_args()
    changes = [word for pair in given.set for word in ("--set", pair)]
    print(
        "| file | ours | its 95% interval | peer | calibration error | our time | peer's | ratio |\n" + "|---" * 8 + "|"
    )
    with tempfile.TemporaryDirectory() as temporary:
        (scratch := given.keep or Path(temporary)).mkdir(exist_ok=True)
        for name in given.files:
            file = given.folder / ("kinds" if name in KINDS else "suite") / f"{name}.csv"
            if name not in (*SUITE, *KINDS):
                file = write_sentences(given.folder, scratch / f"{name}.csv", shuffled=name == "random")
            # With random labels there is nothing to compare: the interval should cover 50%.
            peer, peer_seconds = ({}, np.nan) if name == "random" or not given.peer else timed(given.peer, file)
            result, seconds = timed(
                "-m", "san_search", "run", "--data", file, "--store", scratch / name, "--json", *changes
            )
            best, score = result["best"], result["objective"].replace("dev", "test")
            bounds = best[f"{score}_interval"]
            theirs = next((peer[key] for key in ("test_accuracy", "accuracy", "micro_f1") if key in peer), np.nan)
            print(
                f"| {name} | {100 * best[score]:.1f} "
                f"| {100 * bounds['low']:.1f} to {100 * bounds['high']:.1f} "
                f"| {100 * theirs:.1f} | {100 * best['test_calibration_error']:.1f} "
                f"| {seconds:.0f} s | {peer_seconds:.0f} s | {seconds / peer_seconds:.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
