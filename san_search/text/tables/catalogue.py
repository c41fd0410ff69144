"""What each table trains and measures."""

from dataclasses import dataclass, field
from importlib import resources

import yaml

from san_search.support.errors import InputError, unknown
from san_search.support.settings import Settings


@dataclass(frozen=True)
class Column:
    #: The name that the papers use.
    name: str
    method: str
    settings: Settings = field(default_factory=dict)
    #: Whether fold 0's model of the first column makes its pseudo-labels.
    leaks: bool = False


@dataclass(frozen=True)
class Design:
    data: str
    columns: tuple[Column, ...]
    #: With the corpus's name, this is the key of its figures in published.yaml.
    source: str = "multi-domain"
    protocol: str = "multi-domain"
    #: The name of a function in `measures`.
    measure: str = "accuracy"
    #: Whether the methods that the papers only cite are listed too.
    cites: bool = False
    #: The number of repeats. With 0 there is one for each fold, or three if the data has a split of its own.
    seeds: int = 0


def _columns(*names: str) -> tuple[Column, ...]:
    return tuple(Column(name, name.lower().replace("+", "-plus")) for name in names)


_MULTI_TASK = _columns("LSTM", "MT-CNN", "MT-DNN", "FS-MTL", "SP-MTL", "ASP-MTL", "UPS-MTL", "UPS-MTL+")
_ADVERSARIAL = _columns("MAN-L2", "MAN-NLL", "SAN")
_ABLATIONS = (
    Column("SAN", "san"),
    Column("SAN w/o dls", "san", {"gamma": 1}),
    Column("SAN w/o rplr", "san", {"lambda_rplr": 0}),
    Column("plain SAN", "san", {"gamma": 1, "lambda_rplr": 0}),
)
_TRANSFERS = (*_columns("SP-MTL", "ASP-MTL", "UPS-MTL"), Column("LSTM-X", "ups-mtl", {"transfer_private": 1}))
_LEAK = Column("honest teachers", "san"), Column("LEAK: fold 0 teaches all", "san", leaks=True)


def _short_runs(epochs: int) -> tuple[Column, ...]:
    man = Column("MAN-NLL", "man-nll", {"epochs": 1 + epochs})
    return man, Column("SAN", "san", {"warmup_epochs": 1, "rplr_epochs": epochs})


TABLES = {
    "amazon": Design("amazon", _ADVERSARIAL, cites=True),
    "fdu-mtl": Design("fdu-mtl", (*_MULTI_TASK, *_ADVERSARIAL), cites=True),
    "adaptation": Design("amazon", _ADVERSARIAL, "adaptation", "adaptation", cites=True),
    "ablation": Design("amazon", _ABLATIONS, "ablation"),
    "leave-one-out": Design("fdu-mtl", _TRANSFERS, "leave-one-out", "leave-one-out"),
    "pseudo-labels": Design("amazon", _columns("SAN"), "pseudo-labels", measure="pseudo_labels"),
    "parameters": Design("amazon", _short_runs(0), "parameters", measure="parameters", seeds=1),
    "runtime": Design("amazon", _short_runs(3), "runtime", measure="seconds", seeds=1),
    "convergence": Design("amazon", _columns("MAN-NLL", "SAN"), seeds=1),
    "teacher-leak": Design("amazon", _LEAK),
}


def table_named(name: str) -> Design:
    if name.lower() not in TABLES:
        raise InputError(unknown("table", name, TABLES))
    return TABLES[name.lower()]


def published(table: Design, corpus: str) -> dict[str, dict[str, float]]:
    """Return the papers' figures by column and row, in the units of the results. A user's own data has none."""
    figures = yaml.safe_load(resources.files(__package__).joinpath("published.yaml").read_bytes())
    found = figures.get(f"{table.source}/{corpus}", {})
    if table.columns == _LEAK and found:
        found = {column.name: found["SAN"] for column in _LEAK}
    scale = {"parameters": 1e6, "seconds": 1}.get(table.measure, 0.01)
    return {name: {row: round(scale * it, 6) for row, it in rows.items()} for name, rows in found.items()}
