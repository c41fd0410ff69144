"""A trained model as a folder, and its predictions. Loading one runs no code from its files."""

import json
import os
from collections.abc import Iterable, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from san_search.support.errors import InputError
from san_search.support.settings import Settings, pick
from san_search.text.data.corpus import NONE
from san_search.text.data.domain_parts import DomainParts
from san_search.text.data.embeddings import InnerLayers, embeddings_of
from san_search.text.data.features import FeatureSettings
from san_search.text.data.featurizer import PARTS, SCALING, Embedded, Featurizer, blocks_of, embed_columns
from san_search.text.data.readers.cells import as_text, fold
from san_search.text.data.target import Label
from san_search.text.data.terms import chunks
from san_search.text.data.text_columns import joined
from san_search.text.inference.folder import (
    ENCODER,
    FACTS,
    WEIGHTS,
    calibration_of,
    columns_of,
    member_folders,
    read_facts,
    target_of,
    thresholds_of,
)
from san_search.text.inference.old_formats import OLD_SETTINGS, OldRidge, is_old_ridge
from san_search.text.methods.base import Shape
from san_search.text.methods.registry import check_allowed, method_class, trained_by
from san_search.text.nn.inputs import DeviceInputs
from san_search.text.training.blend import Blend
from san_search.text.training.loop import inputs_on, predict_logits

#: Up to this many rows are predicted by torch's own operations, since our kernels take most of a second to load.
FEW_ROWS = 64
#: The embeddings of the rows that are predicted together, with their copies, have at most so many numbers.
MOST_DENSE_NUMBERS = 16_000_000


class _Member:
    """One network with its features."""

    def __init__(self, folder: Path, cache: Path | None) -> None:
        facts = read_facts(folder)
        settings = facts["settings"]
        advice = "import its module first, or set SAN_SEARCH_METHOD to that name"
        if os.environ.get("SAN_SEARCH_METHOD") != settings["method"]:
            check_allowed(settings["method"], folder, advice)
        if Path(settings.get("pretrained", "")).is_absolute():
            settings = settings | {"pretrained": str((folder / ENCODER).resolve())}
        self.plain_torch = method_class(settings["method"]).USES_GPU
        self.featurizer = _read_featurizer(folder, pick(FeatureSettings, settings), facts, cache)
        with safetensors.safe_open(folder / WEIGHTS, "pt") as file:
            self.shape = Shape(**json.loads(file.metadata()["shape"]))
            weights = {name: file.get_tensor(name) for name in list(file.keys())}
        self.target, self.network = target_of(facts), network_of(weights, self.shape, settings)

    def probabilities(self, content: pa.Table, domains: np.ndarray, embedded: dict[str, np.ndarray]) -> np.ndarray:
        """Return the rows' probabilities. `embedded` caches their embeddings by encoder, for the other members."""
        bags = self.featurizer.transform(content, domains, self.embed(content, embedded))
        features, cpu = self.featurizer.settings, torch.device("cpu")
        plain_torch = (
            len(bags) <= FEW_ROWS and self.plain_torch and not (features.reads_tokens or features.tuned_layers)
        )
        inputs = DeviceInputs(bags, self.featurizer, cpu) if plain_torch else inputs_on(cpu, bags, self.featurizer)
        return self.target.link(predict_logits(self.network, inputs, range(len(content)), domains).double().numpy())

    def embed(self, content: pa.Table, embedded: dict[str, np.ndarray]) -> np.ndarray | None:
        if not self.featurizer.embedded:
            return None
        if (embeddings := self.featurizer.embedded.embeddings).identity not in embedded:
            embedded[embeddings.identity] = vectors = embed_columns(embeddings, content, self.featurizer.columns)
            if isinstance(embeddings, InnerLayers):
                embedded[embeddings.last.identity] = embeddings.of_last(vectors)
        return embedded[embeddings.identity]


class Model:
    """A classifier for texts from any domain: one network, or a blend of several. It predicts on the CPU.

    If it `uses_domains`, it does better when it is told the `domains` of the texts.
    """

    def __init__(self, folder: Path, cache: Path | None = None) -> None:
        facts = read_facts(folder)
        #: The classes as the training data spelled them, in the order of the probabilities.
        self.labels: list[Label] = facts["labels"]
        #: The settings of the training. A blend has those of its first member.
        self.settings: Settings = OLD_SETTINGS | facts["settings"]
        #: The domains of the training data.
        self.domains: list[str] = facts["domains"]
        self.uses_domains: bool = facts.get("uses_domains", False)
        self.target, self.columns = target_of(facts), columns_of(facts)
        #: With several labels to a row, the probability above which each is predicted.
        self.thresholds = thresholds_of(facts)
        self._blend = Blend.from_json(facts["blend"]) if "blend" in facts else None
        self._calibration = calibration_of(folder)
        self._members = [_Member(member, cache) for member in member_folders(folder, facts)]
        if not self._members or any(
            (member.shape.features, member.shape.classes) != (member.featurizer.width, len(self.labels))
            for member in self._members
        ):
            raise ValueError("its files are of different models")
        self._featurizer, self._network = self._members[0].featurizer, self._members[0].network

    @property
    def is_text(self) -> bool:
        """Return whether the model takes texts. One that was trained on svmlight counts does not."""
        return self._featurizer.is_text

    def predict(self, texts: Iterable[Any], domains: Iterable[str] | None = None) -> list[Any]:
        """Return the most likely label of each row, or the list of its labels if a row may have several."""
        return self.answers(self.predict_proba(texts, domains))

    def answers(self, probabilities: np.ndarray) -> list[Any]:
        marks = self.target.decide(probabilities, self.thresholds)
        return [self.target.answer(marks.indices[start:stop]) for start, stop in pairwise(marks.indptr)]

    def predict_proba(self, texts: Iterable[Any], domains: Iterable[str] | None = None) -> np.ndarray:
        """Return a row of probabilities per text, with a column per label. A missing text counts as an empty one.

        A model of several texts takes a table with their columns, or a tuple or a dict of them for each row.
        """
        if not self.is_text:
            raise InputError("this model was trained on counts; give san_search.predict an svmlight file")
        cells = (it.to_pylist() if isinstance(it, pa.Array | pa.ChunkedArray) else it for it in self._columns_of(texts))
        content = joined([pa.array(map(as_text, column), pa.large_string()) for column in cells])
        if domains is None and len(self.columns) > 1:
            domains = self.domains_in(texts)
        return self.probabilities(pa.table({"text": content}), domains)

    def domains_in(self, table: Any) -> Any:
        """Return a table's column of domains, or None if it has none."""
        found = (_column(table, name) for name in (self.columns.domain, "domain") if name)
        return next((column for column in found if column is not None), None)

    def _columns_of(self, texts: Any) -> list[Any]:
        headings = self.columns.headings
        if len(headings) == 1:
            if isinstance(texts, str) or hasattr(texts, "columns"):
                raise InputError("give a list or one column of texts, such as [text] or table['text']")
            return [texts]
        if hasattr(texts, "columns") or isinstance(texts, Mapping):
            columns = [_column(texts, heading) for heading in headings]
            if not any(it is None or isinstance(it, str) for it in columns) and len(set(map(len, columns))) == 1:
                return columns
        else:
            rows = [[_column(row, it) for it in headings] if isinstance(row, Mapping) else row for row in texts]
            if all(isinstance(row, list | tuple | np.ndarray) and len(row) == len(headings) for row in rows):
                return [[row[at] for row in rows] for at in range(len(headings))]
        raise InputError(
            f"this model reads {', '.join(headings)}; give a table with those columns, or a tuple for each row"
        )

    def probabilities(self, content: pa.Table, domains: Iterable[object] | None = None) -> np.ndarray:
        """Return the probabilities for a table with a `text` column, or with the lists `feature_ids` and `counts`."""
        parts = [np.empty((0, len(self.labels)))]
        codes = np.full(len(content), NONE) if domains is None else self._codes(domains)
        if len(codes) != len(content):
            raise InputError(f"there are {len(content)} texts and {len(codes)} domains; give one domain for each text")
        dense = max(it.featurizer.embedding_size * (1 + it.featurizer.part_count) for it in self._members)
        size = MOST_DENSE_NUMBERS // (dense + 1) + 1
        for chunk in (it[at : at + size] for it in chunks(content) for at in range(0, len(it), size)):
            embedded: dict[str, np.ndarray] = {}
            # The pass that gives an encoder's inner layers gives its last one too.
            for member in (it for it in self._members if it.featurizer.settings.pretrained_layers == "inner"):
                member.embed(chunk, embedded)
            each = [member.probabilities(chunk, codes[: len(chunk)], embedded) for member in self._members]
            raw = self._blend.combine(self.target, each) if self._blend else each[0]
            parts.append(self._calibration.apply(raw) if self._calibration else raw)
            codes = codes[len(chunk) :]
        return np.concatenate(parts)

    def _codes(self, domains: Iterable[object]) -> np.ndarray:
        known = {fold(name): code for code, name in enumerate(self.domains)}
        names = domains.to_pylist() if isinstance(domains, pa.Array | pa.ChunkedArray) else domains
        return np.array([known.get(fold(as_text(name)), NONE) for name in names], np.int64)


def _column(table: Any, name: str) -> Any:
    """Return what a table or a mapping has under a heading in any letter case, or None."""
    headings = table if isinstance(table, Mapping) else getattr(table, "column_names", getattr(table, "columns", ()))
    return next((table[heading] for heading in headings if fold(str(heading)) == fold(name)), None)


def network_of(weights: Mapping[str, Tensor], shape: Shape, settings: Settings) -> nn.Module:
    if is_old_ridge(settings, weights):
        return OldRidge(weights, shape.features, settings["kernel_gamma"])
    with torch.random.fork_rng([]):
        network = trained_by(settings).build_network(shape, settings).eval()
    network.load_state_dict(weights)
    return network


def _read_featurizer(folder: Path, settings: FeatureSettings, facts: dict[str, Any], cache: Path | None) -> Featurizer:
    def read(name: str) -> pa.Table:
        return pq.read_table(folder / f"{name}.parquet")

    columns, embeddings = columns_of(facts), embeddings_of(settings, cache)
    return Featurizer(
        settings,
        {name: read(name) for name in blocks_of(settings, columns)},
        Embedded(embeddings, read(SCALING)) if embeddings else None,
        columns,
        DomainParts(read(PARTS)) if facts.get("domain_parts") else None,
        facts["domains"],
    )


def load(path: str | os.PathLike[str]) -> Model:
    """Open a model folder."""
    folder = Path(path).expanduser()
    if not (folder / FACTS).is_file():
        raise InputError(f"{folder} is not a model folder: it has no {FACTS}; `san-search show NAME` gives the path")
    try:
        return Model(folder)
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, safetensors.SafetensorError) as error:
        cause = str(error).splitlines()[0][:150]
        raise InputError(f"the model in {folder} is damaged ({cause}); copy the whole folder again") from error
