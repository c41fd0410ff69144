"""Time the search for near-copies among 10,000 to 1,000,000 generated rows, and count the planted ones found."""

import resource
import sys
import time

import numpy as np
import pyarrow as pa

from san_search.text.data.sources import load_corpus


def texts_with_copies(rows: int) -> pa.ChunkedArray:
    """Draw texts of 20 to 60 words from 50,000 by Zipf's law. Every second row is a near-copy of the one before."""
    random, letters = np.random.default_rng(0), str.maketrans("0123456789", "ghijklmnop")
    words = np.array([f"{number + 256:x}".translate(letters) for number in range(50_000)], object)
    shares, chunks = np.cumsum(1 / np.arange(1, len(words) + 1)), []
    for start in range(0, rows, 10_000):
        drawn, texts = words[np.searchsorted(shares, shares[-1] * random.random((5_000, 62)))].tolist(), []
        for row, (each, length) in enumerate(zip(drawn, random.integers(20, 61, 5_000), strict=True), start):
            text, edited = " ".join(each[:length]), " ".join([*each[:9], f"{each[-1]}s", *each[10:length]])
            copies = f"{text} (ticket {row})", f"RT @{each[-1]}: {text}", f"{text} - {each[-2]} {each[-1]}", edited
            texts += [text, copies[row % 4]]
        chunks.append(pa.array(texts))
    return pa.chunked_array(chunks)


def main() -> None:
    for rows in list(map(int, sys.argv[1:])) or (10_000, 100_000, 1_000_000):
        corpus = load_corpus(pa.table({"text": texts_with_copies(rows), "label": np.arange(rows) // 2 % 2}))
        started, sets = time.process_time(), corpus.near_copy_groups
        seconds, peak = time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(
            f"{rows:,} rows, {corpus.table['text'].nbytes / 1e6:.0f} MB: {seconds:.1f} s, {peak:.2f} GB; "
            f"{(sets[::2] == sets[1::2]).mean():.2%} found, and the largest set has {np.bincount(sets).max()} rows"
        )


if __name__ == "__main__":
    main()
