"""A part of the model for each domain, by feature augmentation (Daumé 2007).

A row's features are copied into columns that only its domain has. Any learner then has shared weights and weights for
each domain, and a row of another domain, or of none, has the shared features alone.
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
#: A key is a feature's number times this, plus a domain's code. The code of no domain, -1, then finds no key.
_STEP = MAX_DOMAINS + 1


def domains_with_parts(domain: np.ndarray) -> np.ndarray:
    """Return the codes of the domains that get a part, given those of the labelled training rows."""
    sizes = np.bincount(domain)
    largest = np.argsort(-sizes, kind="stable")[:MOST_PARTS]
    return np.sort(largest[sizes[largest] >= LEAST_ROWS]) if np.count_nonzero(sizes) > 1 else largest[:0]


@dataclass(frozen=True)
class DomainParts:
    #: A row for each copy of a term, with its `feature` and `domain`, in that order. The last rows are for one further
    #: feature, which is always 1 and gives each domain its intercept.
    copies: pa.Table

    @staticmethod
    def fit(terms: Bags, width: int, domain: np.ndarray, texts: np.ndarray, least_texts: int) -> "DomainParts":
        """Copy the terms that occur in `least_texts` of a domain's labelled rows. Copies have one number in `texts`."""
        own = domains_with_parts(domain)
        rows = np.flatnonzero(np.isin(domain, own) & is_first(texts * _STEP + domain))
        keys, counts = np.unique(_keys(terms.take(rows), domain[rows]), return_counts=True)
        feature, code = np.divmod(np.r_[keys[counts >= least_texts], width * _STEP + own], _STEP)
        return DomainParts(pa.table({"feature": feature.astype(np.int32), "domain": code.astype(np.int32)}))

    @cached_property
    def domains(self) -> np.ndarray:
        """Return the codes of the domains that have a part."""
        return np.unique(self.copies["domain"].to_numpy())

    def of_terms(self, terms: Bags, width: int, domain: np.ndarray) -> Bags:
        """Return the rows' copies of their terms, and their intercepts."""
        terms = terms.beside(Bags.dense(np.ones((len(terms), 1), np.float32)), width)
        known = self.copies["feature"].to_numpy().astype(np.int64) * _STEP + self.copies["domain"].to_numpy()
        places = np.searchsorted(known, keys := _keys(terms, domain)).clip(max=len(known) - 1)
        return _only(terms, known[places] == keys, places)

    def of_embedding(self, vectors: Bags, width: int, domain: np.ndarray) -> Bags:
        """Return the rows' copies of their embeddings."""
        slots = np.searchsorted(self.domains, domain)
        return _only(vectors, np.isin(domain, self.domains).repeat(width), vectors.ids + width * slots.repeat(width))


def _keys(terms: Bags, domain: np.ndarray) -> np.ndarray:
    return terms.ids.astype(np.int64) * _STEP + domain.repeat(np.diff(terms.offsets))


def _only(bags: Bags, kept: np.ndarray, ids: np.ndarray) -> Bags:
    offsets = np.cumulative_sum(kept, include_initial=True)[bags.offsets]
    return Bags(offsets, ids[kept].astype(np.int32), bags.values[kept])
