"""Measure time and peak memory on a generated CSV file of 100,000 and of 1,000,000 rows.

It reads and featurises them. With `--trials N` it runs the first N trials of `auto` without an encoder instead, with
their blend, its refit and the test score, and the memory is that of all the search's processes together.
"""

import argparse
import contextlib
import multiprocessing
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from san_search.text.data.examples import prepare
from san_search.text.data.sources import load_corpus
from san_search.text.training.settings import resolve


def write_rows(path: Path, rows: int) -> None:
    """Write texts of 10 to 70 words, drawn by Zipf's law from 200,000. Half have a label, which a word hints at."""
    random, words = np.random.default_rng(0), np.array([f"w{number:x}" for number in range(200_000)], object)
    shares = np.cumsum(1 / np.arange(1, len(words) + 1))
    with path.open("w") as file:
        file.write("text,label,domain\n")
        for start in range(0, rows, 10_000):
            drawn = words[np.searchsorted(shares, shares[-1] * random.random((10_000, 70)))]
            for row, (text, length) in enumerate(zip(drawn, random.integers(10, 71, 10_000), strict=True), start):
                text[0] = f"cue{(row + (row % 7 == 0)) % 2}x{row // 4 % 500}"
                file.write(f"{' '.join(text[:length])},{('yes', 'no', '', '')[row % 4]},source{row % 5}\n")


def measure(path: Path) -> tuple[float, float]:
    started, corpus = time.perf_counter(), load_corpus(path)
    prepare(corpus, resolve("san", "fast", corpus, {}), path.parent / "cache")
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    return time.perf_counter() - started, int(peak) * 1024 / 1e9


def measure_search(path: Path, trials: int) -> tuple[float, float]:
    flags = ["--data", path, "--trials", str(trials), "--set", "pretrained=none", "--store", path.parent / "store"]
    started, peak = time.perf_counter(), 0
    search = psutil.Popen([sys.executable, "-m", "san_search", "run", *flags], stdout=subprocess.DEVNULL)
    while search.poll() is None:
        with contextlib.suppress(psutil.Error):
            peak = max(peak, sum(it.memory_full_info().pss for it in (search, *search.children(recursive=True))))
        time.sleep(2)
    if search.returncode:
        sys.exit(search.returncode)
    return time.perf_counter() - started, peak / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int)
    trials, found = parser.parse_args().trials, []
    for rows in (100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as folder, multiprocessing.get_context("spawn").Pool(1) as fresh:
            write_rows(path := Path(folder) / "rows.csv", rows)
            found.append(measure_search(path, trials) if trials else fresh.apply(measure, [path]))
            print(f"{rows:,} rows, {path.stat().st_size / 1e6:.0f} MB: {found[-1][0]:.1f} s, {found[-1][1]:.2f} GB")
    print("time grew {:.1f}x and memory {:.1f}x".format(*np.divide(found[1], found[0])))


if __name__ == "__main__":
    main()
