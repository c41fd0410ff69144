"""A sentence-transformers model as a frozen encoder: finding it, pinning its revision, and running it."""

import difflib
import hashlib
import importlib.util
import os
import re
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from san_search.data.cache import file_digest
from san_search.errors import InputError, unknown
from san_search.settings import Settings

ENGLISH, MULTILINGUAL = "intfloat/e5-small-v2", "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
SMALL_ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
ALIASES = {"english": ENGLISH, "multilingual": MULTILINGUAL, "none": ""}
#: One pass takes texts of about this many characters together. On a CPU a small pass stays within the cache.
PASS_CHARACTERS = {"cpu": 4_000, "cuda": 100_000}
#: Of a text, no model reads more than this many characters for each of its tokens.
CHARACTERS_PER_TOKEN = 20


@dataclass(frozen=True)
class Pretrained:
    #: On the Hugging Face Hub, or a folder's absolute path.
    name: str
    #: The Hub's commit, or a digest of the folder's files.
    revision: str
    #: Put in front of every text.
    prompt: str

    @property
    def is_folder(self) -> bool:
        return Path(self.name).is_absolute()


def full_name(given: str) -> str:
    """What is stored, so that an alias may come to mean another model."""
    name = ALIASES.get(given.strip().lower(), given.strip())
    return str(folder.resolve()) if name and (folder := Path(name).expanduser()).is_dir() else name


def pinned(settings: Settings) -> Settings:
    """The encoder's revision and prompt, where the user has left them open."""
    prepare_library()
    name, revision = settings["pretrained"], settings["pretrained_revision"]
    if revision and not re.fullmatch("[0-9a-f]{40}", revision):
        raise InputError(f"pretrained_revision must be a commit's 40 characters, not {revision!r}")
    # E5 models were trained with this in front of each text, and their files do not say so.
    prompt = "query: " if re.match(r"intfloat/(multilingual-)?e5-", name) else ""
    return {
        "pretrained_revision": revision or _revision(name),
        "pretrained_prompt": settings["pretrained_prompt"] or prompt,
    }


def _revision(name: str) -> str:
    """The Hub is asked only for what this machine has not downloaded yet."""
    if Path(name).is_dir():
        return _folder_digest(Path(name))
    if name.startswith((".", "/", "~")):
        raise InputError(f"cannot load the encoder {name}: there is no such folder")
    if difflib.get_close_matches(name.lower(), ALIASES, cutoff=0.8):
        raise InputError(unknown("encoder", name, ALIASES))
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        path = try_to_load_from_cache(name, "config.json")
        return Path(path if isinstance(path, str) else hf_hub_download(name, "config.json")).parent.name
    except Exception as error:
        raise _unusable(name, error) from error


@dataclass(frozen=True)
class Embedder:
    model: Any
    prompt: str | None

    def __call__(self, texts: list[str], device: str = "cpu") -> np.ndarray:
        """A unit vector for each text. A CPU that has bfloat16 uses it, which is twice as fast."""
        import torch

        brief = device == "cpu" and any(torch.cpu.get_capabilities().get(it) for it in ("avx512_bf16", "amx_bf16"))
        model = self.model.to(device, torch.bfloat16 if brief else torch.float32)
        texts = [text[: CHARACTERS_PER_TOKEN * (model.max_seq_length or 512)] for text in texts]
        size = int(np.clip(PASS_CHARACTERS[device] * len(texts) / (sum(map(len, texts)) + 1), 1, 512))
        vectors = model.encode(texts, prompt=self.prompt, batch_size=size, show_progress_bar=False).astype(np.float32)
        return (vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)).astype(np.float16)


# A blend predicts each chunk of texts with all of its encoders in turn.
@lru_cache(4)
def load_embedder(encoder: Pretrained) -> Embedder:
    """Code that comes with a model is never run."""
    prepare_library()
    if encoder.is_folder and _folder_digest(Path(encoder.name)) != encoder.revision:
        raise InputError(f"the encoder in {encoder.name} is gone or has changed; put its files back as they were")
    if not encoder.is_folder and Path(encoder.name).exists():
        raise InputError(f"./{encoder.name} would be taken for the Hub's model of that name; work in another folder")
    import torch
    import transformers
    from sentence_transformers import SentenceTransformer

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    revision = None if encoder.is_folder else encoder.revision
    load = partial(SentenceTransformer, encoder.name, device="cpu", revision=revision, trust_remote_code=False)
    with torch.random.fork_rng([]):
        try:
            model = load(local_files_only=True)
        except Exception:
            try:
                model = load()
            except Exception as error:
                raise _unusable(encoder.name, error) from error
    tokenizer = getattr(model, "tokenizer", None)
    if isinstance(tokenizer, transformers.PreTrainedTokenizerBase) and len(tokenizer) <= len(tokenizer.all_special_ids):
        raise InputError(f"the encoder {encoder.name} knows no words; are its tokenizer's files missing?")
    return Embedder(model, encoder.prompt or None)


def prepare_library() -> None:
    if importlib.util.find_spec("sentence_transformers") is None:
        raise InputError(
            "a pretrained encoder needs the extra `pretrained`: run `pip install 'sentence-transformers>=6,<7'`, "
            "or train without one by --set pretrained=none"
        )
    # Or the Hub's library calls home even for a model that is downloaded already. It reads this when imported.
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


def encoder_files(folder: Path) -> list[Path]:
    """All but the hidden ones, such as git's."""
    found = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return sorted(path for path in found if not any(part.startswith(".") for part in path.parts))


def _folder_digest(folder: Path) -> str:
    files = [(path.as_posix(), file_digest(folder / path)) for path in encoder_files(folder)]
    return hashlib.sha256(repr(files).encode()).hexdigest()[:40]


def _unusable(name: str, error: Exception) -> InputError:
    cause = (str(error).strip() or type(error).__name__).splitlines()[0].partition(". ")[0][:200].rstrip(".")
    return InputError(
        f"cannot load the encoder {name}: {cause}. Give `pretrained` a sentence-transformers model's name on the "
        "Hugging Face Hub or its folder, or english, multilingual or none"
    )
