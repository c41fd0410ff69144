"""What ties a saved model to the rows that it was trained or chosen on."""

import hashlib
from pathlib import Path

import numpy as np

from san_search.support.settings import Settings, pick
from san_search.text.data.cache import file_digest
from san_search.text.data.corpus import Corpus
from san_search.text.data.groups import links_by_key
from san_search.text.data.near_copy_keys import near_copy_keys
from san_search.text.data.phrases import word_batches, wording_hashes
from san_search.text.data.splits import SplitSettings, split_corpus, with_fold_groups
from san_search.text.data.wording import mix_bits
from san_search.text.inference.folder import VOCABULARY, WEIGHTS, member_folders, read_facts


def fingerprint(folder: Path) -> str:
    """Return a name that all copies of a model share. A blend's members have the same rows, so its first will do."""
    first = member_folders(folder, read_facts(folder))[0]
    digests = "".join(file_digest(first / name) for name in (WEIGHTS, VOCABULARY))
    return hashlib.sha256(digests.encode()).hexdigest()[:32]


def trained_hashes(corpus: Corpus, settings: Settings) -> np.ndarray:
    """Return the hashes of the training and dev rows, and the keys by which their near-copies are found."""
    split_settings = pick(SplitSettings, settings)
    split, corpus = split_corpus(corpus, split_settings), with_fold_groups(corpus, split_settings)
    rows = np.concatenate([split.train, split.dev])
    if not (corpus.is_text and corpus.joins_near_copies):
        return corpus.copy_hashes[rows]
    if len(corpus.columns) > 1:
        return np.concatenate([corpus.copy_hashes[rows], _wordings(corpus)[rows]])
    found = near_copy_keys(corpus.table["text"])
    wording, (keys, owners), (sought, seekers) = found.wording, found.left, found.sought
    sets = corpus.near_copy_groups
    set_of = sets[np.unique(wording, return_index=True)[1]]
    # Texts that share a key, and that the split did not keep together, fill in a template or merely look alike.
    one, other = links_by_key(keys, np.arange(len(keys)))
    shared = keys[one[set_of[owners[one]] != set_of[owners[other]]]]
    templates = keys[np.isin(owners, wording[sets != set_of[wording]])]
    # The test rows are new to the model, so nothing that they look for is kept.
    held_out = sought[np.isin(seekers, wording[split.test[~np.isin(sets[split.test], sets[rows])]])]
    keys = keys[np.isin(owners, wording[rows])]
    return np.concatenate([corpus.copy_hashes[rows], keys[~np.isin(keys, np.r_[shared, templates, held_out])]])


def are_trained(corpus: Corpus, hashes: np.ndarray) -> np.ndarray:
    """Return a mask of the rows that match these `trained_hashes`, directly or through a chain of near-copies."""
    known = np.isin(corpus.copy_hashes, hashes)
    if corpus.is_text and corpus.joins_near_copies:
        is_one = len(corpus.columns) == 1
        known |= near_copy_keys(corpus.table["text"]).find(hashes) if is_one else np.isin(_wordings(corpus), hashes)
    return np.isin(corpus.near_copy_groups, corpus.near_copy_groups[known])


def _wordings(corpus: Corpus) -> np.ndarray:
    """Return a hash of the words in each row's several texts. Rows that share only one of them get different ones."""
    hashes = np.zeros(len(corpus.table), np.uint64)
    for column in corpus.by_column:
        own = np.concatenate([wording_hashes(words) for words in word_batches(column.table["text"])])
        hashes = mix_bits(hashes + np.where(own == 0, column.copy_hashes, own))
    return hashes
