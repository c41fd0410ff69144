"""A small synthetic corpus of made-up words, on which each of SAN's ideas improves the score.

Every text has topic words that give its domain away, filler, and three kinds of cue to its label:

- common cues mean the same in every domain, so that sharing between domains helps;
- ambiguous cues (`twofaced`) mean one thing in some domains and the opposite in others, so that private features help;
- rare cues are too many for the labelled rows to cover, so that pseudo-labels help.
"""

import numpy as np
import pyarrow as pa

from san_search.text.data.corpus import Corpus
from san_search.text.data.target import Target

NAME = "demo (synthetic)"
DOMAINS = ("films", "gadgets", "hotels", "novels")
LABELLED, UNLABELED = 400, 1000
#: For each kind of cue: the words for each label, the words in a text, and the probability that one fits the label.
CUES = {"common": (30, 3, 0.76), "twofaced": (4, 2, 0.78), "rare": (600, 5, 0.8)}


def demo_corpus() -> Corpus:
    random = np.random.default_rng(0)
    domains = np.repeat(np.arange(len(DOMAINS)), LABELLED + UNLABELED)
    positions = np.tile(np.arange(LABELLED + UNLABELED), len(DOMAINS))
    labels = positions % 2
    table = {
        "domain": pa.array(domains, pa.int32()),
        "label": pa.array(labels, pa.int32(), mask=positions >= LABELLED),
        "split": pa.nulls(len(labels), pa.int8()),
        "text": pa.array(
            [_text(random, *row) for row in zip(domains.tolist(), labels.tolist(), strict=True)], pa.large_string()
        ),
    }
    return Corpus(NAME, pa.table(table), DOMAINS, Target(("negative", "positive")))


def _text(random: np.random.Generator, domain: int, label: int) -> str:
    words = [f"{DOMAINS[domain]}{number}" for number in random.integers(3, size=3)]
    words += [f"filler{number}" for number in random.integers(40, size=2)]
    for kind, (choices, count, truthful) in CUES.items():
        sides = label ^ (random.random(count) > truthful) ^ (domain % 2 if kind == "twofaced" else 0)
        words += [f"{kind}{number}" for number in 2 * random.integers(choices, size=count) + sides]
    return " ".join(random.permutation(words))
