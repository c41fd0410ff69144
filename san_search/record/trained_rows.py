"""The hashes of the rows that a model was trained or chosen on, kept so that `evaluate` can leave those rows out.

A hash would confirm a guess at a private text, so the hashes lie in the store, apart from the model's folder. Their
file is named after the model's fingerprint, by which a copied or renamed model finds it again.
"""

from pathlib import Path

import numpy as np
import safetensors.numpy

from san_search.record.store import Store
from san_search.support.errors import InputError
from san_search.support.files import check_format, write_bytes

FORMAT = 1
#: In the place of a fingerprint, this names the rows on which the searches that a search starts from have chosen.
EARLIER = "earlier"


def write_trained_rows(owner: Path, fingerprint: str, hashes: np.ndarray) -> None:
    """Store a model's hashes under `owner`: its search's folder, or the store's root for a model of `train`."""
    path = owner / _name(fingerprint)
    # Two trainings can give the same model, although other rows chose it.
    known = np.union1d(hashes, _read(path)) if path.exists() else np.unique(hashes)
    write_bytes(path, safetensors.numpy.save({"format": np.array([FORMAT]), "hashes": known}))


def read_trained_rows(owner: Path, fingerprint: str = "*") -> np.ndarray:
    """Return the hashes of one of a search's models, or of them all."""
    found = [_read(path) for path in owner.glob(_name(fingerprint))]
    return np.concatenate(found) if found else np.empty(0, np.uint64)


def find_trained_rows(model: Path, fingerprint: str, store: Store) -> np.ndarray | None:
    """Return the hashes that this store has for the model, and those of the store in which its folder lies."""
    roots = {store.root, *model.resolve().parents}
    name = _name(fingerprint)
    found = [_read(path) for root in roots for path in (*root.glob(name), *Store(root).searches.glob(f"*/{name}"))]
    return np.concatenate(found) if found else None


def _name(fingerprint: str) -> str:
    return f"trained-rows/{fingerprint}.safetensors"


def _read(path: Path) -> np.ndarray:
    try:
        stored = safetensors.numpy.load(path.read_bytes())
        check_format(path, int(stored["format"][0]), FORMAT)
        return stored["hashes"]
    except (OSError, KeyError, safetensors.SafetensorError) as error:
        raise InputError(f"cannot read {path} ({error}); restore it from a copy, or delete it") from error
