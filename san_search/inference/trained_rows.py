"""What ties a saved model to the rows that it was trained or chosen on."""

import hashlib
from pathlib import Path

import numpy as np

from san_search.data.cache import file_digest
from san_search.data.corpus import Corpus
from san_search.data.splits import SplitSettings, split_corpus
from san_search.inference.folder import VOCABULARY, WEIGHTS, member_folders, read_facts
from san_search.settings import Settings, pick


def fingerprint(folder: Path) -> str:
    """Return a name that all copies of a model share. A blend's members have the same rows, so its first will do."""
    first = member_folders(folder, read_facts(folder))[0]
    return hashlib.sha256("".join(file_digest(first / name) for name in (WEIGHTS, VOCABULARY)).encode()).hexdigest()[
        :32
    ]


def trained_hashes(corpus: Corpus, settings: Settings) -> np.ndarray:
    """Return the hashes of the training and dev rows of the split that these settings name."""
    split = split_corpus(corpus, pick(SplitSettings, settings))
    return copy_hashes(corpus)[np.concatenate([split.train, split.dev])]


def copy_hashes(corpus: Corpus) -> np.ndarray:
    digests = (hashlib.blake2b(content, digest_size=16).digest()[:8] for content in corpus._contents(fold=True))
    return np.frombuffer(b"".join(digests), "<u8")
