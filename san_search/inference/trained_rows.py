"""What ties a saved model to the rows that it was trained or chosen on."""

import hashlib
from pathlib import Path

import numpy as np

from san_search.data.cache import file_digest
from san_search.data.corpus import Corpus
from san_search.data.groups import links_by_key
from san_search.data.near_copies import wording_hashes
from san_search.data.splits import SplitSettings, as_split, split_corpus
from san_search.inference.folder import VOCABULARY, WEIGHTS, member_folders, read_facts
from san_search.settings import Settings, pick


def fingerprint(folder: Path) -> str:
    """Return a name that all copies of a model share. A blend's members have the same rows, so its first will do."""
    first = member_folders(folder, read_facts(folder))[0]
    return hashlib.sha256("".join(file_digest(first / name) for name in (WEIGHTS, VOCABULARY)).encode()).hexdigest()[
        :32
    ]


def trained_hashes(corpus: Corpus, settings: Settings) -> np.ndarray:
    """Return the hashes of the training and dev rows, and those of their wordings, which near-copies share."""
    split_settings = pick(SplitSettings, settings)
    split, corpus = split_corpus(corpus, split_settings), as_split(corpus, split_settings)
    rows = np.concatenate([split.train, split.dev])
    if not (corpus.is_text and corpus.joins_near_copies):
        return corpus.copy_hashes[rows]
    wordings = wording_hashes(corpus.table["text"])
    one, other = links_by_key(wordings, np.arange(len(wordings)))
    # Texts of one wording that the split did not keep together fill in a template, and are no near-copies.
    templates = wordings[one[corpus.near_copy_groups[one] != corpus.near_copy_groups[other]]]
    return np.concatenate([corpus.copy_hashes[rows], np.setdiff1d(wordings[rows[wordings[rows] != 0]], templates)])


def are_trained(corpus: Corpus, hashes: np.ndarray) -> np.ndarray:
    """Mark the rows that are among these `trained_hashes`, and their near-copies in the corpus."""
    known = np.isin(corpus.copy_hashes, hashes)
    if corpus.is_text and corpus.joins_near_copies:
        known |= np.isin(wording_hashes(corpus.table["text"]), hashes)
    return np.isin(corpus.near_copy_groups, corpus.near_copy_groups[known])
