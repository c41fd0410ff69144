"""How a training's held-out score depends on the rows. analysis/row_noise.py turns that into intervals."""

import zlib
from dataclasses import dataclass

import numpy as np

from san_search.analysis.intervals import effective_count
from san_search.analysis.row_noise import Jackknife
from san_search.support.settings import Settings, pick
from san_search.text.data.corpus import Corpus
from san_search.text.data.examples import Examples
from san_search.text.data.splits import TEST, SplitSettings
from san_search.text.training.accuracy import DomainMean
from san_search.text.training.held_out import HeldOut
from san_search.text.training.judged import F1_SCORES
from san_search.text.training.scores import Scoring

BLOCKS = 60


@dataclass(frozen=True)
class RowBlocks:
    """The jackknife block of each row of a corpus. Copies and groups share a block."""

    of_row: np.ndarray

    @staticmethod
    def of(corpus: Corpus) -> "RowBlocks":
        """Assign blocks by a hash of the text, so that a row keeps its block when a schedule rereads edited data."""
        rows, blocks = np.flatnonzero(corpus.codes("split") != TEST), np.zeros(len(corpus.table), np.int8)
        _, first, cluster = np.unique(corpus.fold_groups[rows], return_index=True, return_inverse=True)
        names = corpus.table["text"].take(rows[first]).to_pylist() if corpus.is_text else map(str, rows[first])
        blocks[rows] = np.array([zlib.crc32(name.encode()) % BLOCKS for name in names])[cluster]
        return RowBlocks(blocks)

    def jackknife(self, held: HeldOut, examples: Examples, settings: Settings) -> Jackknife:
        """Leave out each block of the held-out rows in turn. `examples` holds their labels and domains."""
        split, order = pick(SplitSettings, settings), np.argsort(examples.rows)
        at = order[np.searchsorted(examples.rows, held.rows, sorter=order)]
        truth, domain, objective = examples.label[at], examples.domain[at], settings["objective"]
        judged = Scoring.of(examples, settings).held_out(truth, held.probabilities)
        # A single group cannot show how groups differ, so its rows stand in for them.
        of_row = self.of_row if np.ptp(self.of_row[held.rows]) else np.arange(len(self.of_row)) % BLOCKS
        # The weights stay those of all the rows, so that leaving out a block never pools a domain.
        weights, is_loss = DomainMean(domain, split.least_domain_rows).weights, objective == "log_loss"
        values = judged.losses if is_loss else judged.right

        def score(kept: np.ndarray) -> float:
            if objective in F1_SCORES:
                return judged.f1(objective, kept)
            return float(np.average(values[kept], weights=weights[kept]))

        blocks, shifts, whole = of_row[held.rows], np.zeros(BLOCKS), score(np.ones(len(truth), bool))
        filled = np.unique(blocks)
        for block in filled if len(filled) > 1 else ():
            shifts[block] = (score(blocks != block) - whole) * np.sqrt(1 - 1 / len(filled))
        # Repeats that draw their dev rows anew come to score all the labelled rows of these domains.
        pool = examples.rows[(examples.label >= 0) & np.isin(examples.domain, domain)] if split.dev_seed else held.rows
        return {
            "shifts": [float(f"{shift:.6g}") for shift in shifts],
            "blocks": effective_count(np.bincount(of_row[pool])),
            "step": 0.0
            if is_loss
            else 1 / len(pool) / max(judged.given.nnz / len(truth) if objective in F1_SCORES else 1, 1),
        }
