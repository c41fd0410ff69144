"""A part of the model for each domain, by feature augmentation (Daumé 2007).

A row's features are copied into columns that only its domain has. Any learner then has shared weights and weights for
each domain. What all domains have in common is learnt partly by each of their parts, so a row of another domain, or of
none, needs the mean of the parts as well as the shared weights. It is copied into every part, by that part's share.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from san_search.text.data.features import Bags
from san_search.text.data.groups import is_first
from san_search.text.data.limits import MAX_DOMAINS

#: A domain gets a part if it has this many labelled rows to train on. The weights of fewer would give those rows away.
LEAST_ROWS = 20
#: Only so many of the largest domains get one, since each makes the model larger.
MOST_PARTS = 50
#: There are no parts if the training rows of the other domains would need more copies than this for each row of all.
MOST_COPIES = 4
#: A key is a feature's number times this, plus a domain's code.
_STEP = MAX_DOMAINS


def domains_with_parts(domain: np.ndarray) -> np.ndarray:
    """Return the codes of the domains that get a part, given those of the labelled training rows."""
    sizes = np.bincount(domain)
    largest = np.argsort(-sizes, kind="stable")[:MOST_PARTS]
    own = np.sort(largest[sizes[largest] >= LEAST_ROWS])
    is_bearable = (len(domain) - sizes[own].sum()) * len(own) <= MOST_COPIES * len(domain)
    return own if len(own) > 1 and is_bearable else own[:0]


@dataclass(frozen=True)
class DomainParts:
    #: A row for each copy of a term, sorted by its `feature` and `domain`, with that domain's `share` of the rows. The
    #: last rows are for one further feature, which is always 1 and gives each domain its intercept.
    copies: pa.Table

    @staticmethod
    def fit(terms: Bags, width: int, domain: np.ndarray, texts: np.ndarray, least_texts: int) -> "DomainParts":
        """Copy the terms that occur in `least_texts` of a domain's labelled rows. Copies have one number in `texts`."""
        own = domains_with_parts(domain)
        rows = np.flatnonzero(np.isin(domain, own) & is_first(texts * _STEP + domain))
        keys, counts = np.unique(_keys(terms.take(rows), domain[rows]), return_counts=True)
        feature, code = np.divmod(np.r_[keys[counts >= least_texts], width * _STEP + own], _STEP)
        shares = np.bincount(domain)[code] / np.isin(domain, own).sum()
        return DomainParts(pa.table({"feature": feature, "domain": code, "share": shares.astype(np.float32)}))

    @cached_property
    def domains(self) -> np.ndarray:
        """Return the codes of the domains that have a part."""
        return np.unique(self.copies["domain"].to_numpy())

    def of_terms(self, terms: Bags, width: int, domain: np.ndarray) -> Bags:
        """Return the rows' copies of their terms, and their intercepts."""
        terms = terms.beside(Bags.dense(np.ones((len(terms), 1), np.float32)), width)
        feature, code, shares = (column.to_numpy() for column in self.copies.columns)
        return self._copied(terms, domain, feature * _STEP + code, shares)

    def of_embedding(self, vectors: Bags, width: int, domain: np.ndarray) -> Bags:
        """Return the rows' copies of their embeddings."""
        shares = np.tile(self.copies["share"].to_numpy()[-len(self.domains) :], width)
        return self._copied(vectors, domain, (np.arange(width)[:, None] * _STEP + self.domains).ravel(), shares)

    def _copied(self, bags: Bags, domain: np.ndarray, known: np.ndarray, shares: np.ndarray) -> Bags:
        """Copy each value to its own domain's column, or else to all. `known` holds the keys of the columns."""
        has_part = np.isin(domain, self.domains)
        keys, is_own = _keys(bags, domain * has_part), has_part.repeat(np.diff(bags.offsets))
        starts = np.searchsorted(known, keys)
        counts = np.searchsorted(known, keys + np.where(is_own, 1, _STEP)) - starts
        ends = np.cumulative_sum(counts, include_initial=True)
        ids = (np.repeat(starts - ends[:-1], counts) + np.arange(ends[-1])).astype(np.int32)
        values = bags.values.repeat(counts) * np.where(is_own.repeat(counts), np.float32(1), shares[ids])
        return Bags(ends[bags.offsets], ids, values)


def _keys(terms: Bags, domain: np.ndarray) -> np.ndarray:
    return terms.ids.astype(np.int64) * _STEP + domain.repeat(np.diff(terms.offsets))
