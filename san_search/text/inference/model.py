"""A trained model as a folder, and its predictions. Loading one runs no code from its files."""

import json
import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from san_search import __version__
from san_search.support.errors import InputError
from san_search.support.files import atomic
from san_search.support.settings import Settings, pick
from san_search.text.data.corpus import NONE, Label
from san_search.text.data.embeddings import Embeddings
from san_search.text.data.examples import Examples
from san_search.text.data.features import Embedded, FeatureSettings, Featurizer, chunks
from san_search.text.data.pretrained import encoder_files
from san_search.text.data.readers.cells import as_text, fold
from san_search.text.inference.folder import (
    CHARACTERS,
    ENCODER,
    FACTS,
    FORMAT,
    MEMBERS,
    SCALING,
    VOCABULARY,
    WEIGHTS,
    calibration_of,
    member_folders,
    read_facts,
)
from san_search.text.inference.old_formats import OLD_SETTINGS, OldRidge, is_old_ridge
from san_search.text.methods.base import Shape
from san_search.text.methods.calibration import Calibration
from san_search.text.methods.registry import check_allowed, method_class, trained_by
from san_search.text.nn.inputs import DeviceInputs
from san_search.text.training.blend import Blend
from san_search.text.training.held_out import HeldOut
from san_search.text.training.loop import inputs_on, predict_logits

#: Up to this many rows are predicted by torch's own operations, since our kernels take most of a second to load.
FEW_ROWS = 64
#: A model is calibrated on at most this many held-out rows.
MOST_CALIBRATION_ROWS = 5_000


@dataclass(frozen=True)
class Trained:
    """A network to save: `weights` from a training on these examples with these settings."""

    weights: bytes
    examples: Examples
    settings: Settings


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
        self.featurizer = _read_featurizer(folder, pick(FeatureSettings, settings), cache)
        with safetensors.safe_open(folder / WEIGHTS, "pt") as file:
            self.shape = Shape(**json.loads(file.metadata()["shape"]))
            weights = {name: file.get_tensor(name) for name in list(file.keys())}
        self.network = _network(weights, self.shape, settings)

    def probabilities(self, content: pa.Table, domains: np.ndarray, embedded: dict[str, np.ndarray]) -> np.ndarray:
        """Return the rows' probabilities. `embedded` caches their embeddings by encoder, for the other members."""
        vectors = None
        if self.featurizer.embedded:
            embeddings = self.featurizer.embedded.embeddings
            if embeddings.identity not in embedded:
                embedded[embeddings.identity] = embeddings.of(content["text"].to_pylist())
            vectors = embedded[embeddings.identity]
        bags, features, cpu = self.featurizer.transform(content, vectors), self.featurizer.settings, torch.device("cpu")
        plain_torch = (
            len(bags) <= FEW_ROWS and self.plain_torch and not (features.reads_tokens or features.tuned_layers)
        )
        inputs = DeviceInputs(bags, self.featurizer, cpu) if plain_torch else inputs_on(cpu, bags, self.featurizer)
        return predict_logits(self.network, inputs, range(len(content)), domains).double().softmax(1).numpy()


class Model:
    """A classifier for texts from any domain: one network, or a blend of several. It predicts on the CPU.

    A method with parts for each domain does better when it is told the `domains` of the texts. SAN needs none.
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
        #: The name or position of the text column in the training data.
        self.text_column: str | int | None = facts["text_column"]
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

    def predict(self, texts: Iterable[str], domains: Iterable[str] | None = None) -> list[Label]:
        """Return the most likely label of each text."""
        return [self.labels[best] for best in self.predict_proba(texts, domains).argmax(1)]

    def predict_proba(self, texts: Iterable[str], domains: Iterable[str] | None = None) -> np.ndarray:
        """Return a row of probabilities per text, with a column per label. A missing text counts as an empty one."""
        if not self.is_text:
            raise InputError("this model was trained on counts; give san_search.predict an svmlight file")
        if isinstance(texts, str) or hasattr(texts, "columns"):
            raise InputError("give a list or one column of texts, such as [text] or table['text']")
        cells = texts.to_pylist() if isinstance(texts, pa.Array | pa.ChunkedArray) else texts
        return self.probabilities(pa.table({"text": pa.array(map(as_text, cells), pa.large_string())}), domains)

    def probabilities(self, content: pa.Table, domains: Iterable[object] | None = None) -> np.ndarray:
        """Return the probabilities for a table with a `text` column, or with the lists `feature_ids` and `counts`."""
        parts = [np.empty((0, len(self.labels)))]
        codes = np.full(len(content), NONE) if domains is None else self._codes(domains)
        if len(codes) != len(content):
            raise InputError(f"there are {len(content)} texts and {len(codes)} domains; give one domain for each text")
        for chunk in filter(len, chunks(content)):
            embedded: dict[str, np.ndarray] = {}
            each = [member.probabilities(chunk, codes[: len(chunk)], embedded) for member in self._members]
            raw = self._blend.combine(each) if self._blend else each[0]
            parts.append(self._calibration.apply(raw) if self._calibration else raw)
            codes = codes[len(chunk) :]
        return np.concatenate(parts)

    def _codes(self, domains: Iterable[object]) -> np.ndarray:
        known = {fold(name): code for code, name in enumerate(self.domains)}
        names = domains.to_pylist() if isinstance(domains, pa.Array | pa.ChunkedArray) else domains
        return np.array([known.get(fold(as_text(name)), NONE) for name in names], np.int64)


def _network(weights: Mapping[str, Tensor], shape: Shape, settings: Settings) -> nn.Module:
    if is_old_ridge(settings, weights):
        return OldRidge(weights, shape.features, settings["kernel_gamma"])
    with torch.random.fork_rng([]):
        network = trained_by(settings).build_network(shape, settings).eval()
    network.load_state_dict(weights)
    return network


def _read_featurizer(folder: Path, settings: FeatureSettings, cache: Path | None) -> Featurizer:
    embedded = None
    if encoder := settings.frozen_encoder:
        embedded = Embedded(Embeddings(encoder, cache), pq.read_table(folder / SCALING))
    characters = pq.read_table(folder / CHARACTERS) if settings.characters else None
    return Featurizer(settings, pq.read_table(folder / VOCABULARY), embedded, characters)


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


def save(folder: Path, weights: bytes, examples: Examples, settings: Settings, text_column: str | int | None) -> None:
    """Save a network, calibrated on its dev rows. `weights` are of a training on these examples with these settings."""
    network = _network(safetensors.torch.load(weights), Shape.of(examples), settings)
    rows, inputs = (
        _calibration_rows(examples.scored),
        inputs_on(torch.device("cpu"), examples.bags, examples.featurizer),
    )
    probabilities = predict_logits(network, inputs, rows, examples.domain[rows]).double().softmax(1).numpy()
    calibration = Calibration.fit(probabilities, examples.label[rows], examples.label[examples.train])
    with atomic(folder) as draft:
        facts = _write(draft, Trained(weights, examples, settings), text_column)
        _write_facts(draft, facts | {"calibration": asdict(calibration)})


def save_blend(
    folder: Path,
    blend: Blend,
    members: Sequence[Trained],
    held_out: Sequence[HeldOut],
    labels: np.ndarray,
    text_column: str | int | None,
) -> None:
    """Save a blend, calibrated on the rows that all its members held out before they were refitted.

    `members` and `held_out` are in the order of the blend's members. `labels` are the codes of the corpus's rows.
    """
    rows, examples = _calibration_rows(reduce(np.intersect1d, (held.rows for held in held_out))), members[0].examples
    probabilities = blend.combine([held.at(rows) for held in held_out])
    calibration = Calibration.fit(probabilities, labels[rows], examples.label[examples.train])
    with atomic(folder) as draft:
        places = [draft / MEMBERS / str(number) for number in range(len(blend.members))]
        each = [_write(place, member, text_column) for place, member in zip(places, members, strict=True)]
        own = {"blend": blend.to_json(), "calibration": asdict(calibration)}
        _write_facts(draft, each[0] | {"uses_domains": any(facts["uses_domains"] for facts in each)} | own)


def _calibration_rows(rows: np.ndarray) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(rows)[:MOST_CALIBRATION_ROWS])


def _write(folder: Path, trained: Trained, text_column: str | int | None) -> dict[str, Any]:
    examples, settings, featurizer = trained.examples, trained.settings, trained.examples.featurizer
    features = featurizer.settings
    facts = {
        "format": FORMAT,
        "san_search": __version__,
        "labels": examples.labels,
        "domains": examples.domains,
        "uses_domains": method_class(settings["method"]).USES_DOMAINS,
        "text_column": text_column,
        "settings": settings,
    }
    folder.mkdir(parents=True)
    _write_facts(folder, facts)
    (folder / WEIGHTS).write_bytes(trained.weights)
    pq.write_table(featurizer.vocabulary, folder / VOCABULARY)
    if featurizer.characters is not None:
        pq.write_table(featurizer.characters, folder / CHARACTERS)
    if embedded := featurizer.embedded:
        pq.write_table(embedded.scaling, folder / SCALING)
    if encoder := features.frozen_encoder or features.tuned_encoder:
        for name in encoder_files(Path(encoder.name)) if encoder.is_folder else ():
            (folder / ENCODER / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(Path(encoder.name) / name, folder / ENCODER / name)
    return facts


def _write_facts(folder: Path, facts: dict[str, Any]) -> None:
    (folder / FACTS).write_text(json.dumps(facts, indent=2) + "\n")
