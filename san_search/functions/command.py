"""The user's program on the driver: its words, the folder that it runs in, and the files of its code."""

import hashlib
import os
import re
import shlex
from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from san_search.functions.worker.command_line import ALL_VALUES, OWN_PLACEHOLDERS, PLACEHOLDER, as_text, named_in
from san_search.functions.worker.program_trainer import Program
from san_search.support import user_code
from san_search.support.errors import InputError, unknown
from san_search.support.masking import mask_text

#: The files of these kinds in its folder go to other machines, as do those that the command names.
CODE_SUFFIXES, CONFIG_SUFFIXES = (".py", ".sh"), (".yaml", ".yml")
#: Folders that hold results or libraries. Hidden folders, stores and environments are left out too.
NOT_CODE = ("__pycache__", "node_modules", "site-packages", "outputs", "multirun", "wandb", "mlruns", "lightning_logs")
MOST_FOLDERS, MOST_FILE_BYTES, MOST_BYTES = 2000, 5 * 10**6, 50 * 10**6
#: A space may hold secrets, so none goes along as a file.
_A_SPACE = re.compile(rb"^\W*(space|parameters|trainable|command)\W?:", re.M | re.I)
_SHELL_WORDS = {"|", "||", "&&", ";", ">", ">>", "<", "&", "2>&1"}


def words_of(command: str | list[Any]) -> list[str]:
    """Split a command as a shell would, and refuse what only a shell could do."""
    try:
        words = (
            shlex.split(command.replace("\N{NO-BREAK SPACE}", " "))
            if isinstance(command, str)
            else list(map(as_text, command))
        )
    except ValueError as error:
        raise InputError(f"command: {str(error).lower()}") from None
    if any(isinstance(word, dict) for word in command):
        raise InputError('command: in a list, put a placeholder in quotes, as in "{lr}"')
    if not words:
        raise InputError("command is empty; write one such as: python train.py")
    found = [word for word in words if word in _SHELL_WORDS] if isinstance(command, str) else []
    if found or re.fullmatch(r"[A-Za-z_]\w*=.*", words[0]):
        raise InputError(f"command: it runs without a shell, so {(found or words)[0]} would not work; use a script")
    if mask_text(bare := PLACEHOLDER.sub("...", " ".join(words))) != bare:
        raise InputError("command: it holds a secret, which would be stored; give that under settings")
    return words


def check_placeholders(words: list[str], names: Collection[str]) -> None:
    """Refuse a placeholder that is a misspelt name. Braces within a longer word may be the program's own."""
    known = [*names, *OWN_PLACEHOLDERS]
    for word in words:
        found = re.fullmatch(rf"(?:\S*=)?{PLACEHOLDER.pattern}", word)
        if found and word not in ALL_VALUES and found[1] not in known and "=$" not in word:
            raise InputError(f"command: {unknown('placeholder', found[1], known)}")


class Command:
    TRAINER = "san_search.functions.worker.program_trainer:ProgramTrainer"
    interface, modules = "command", ()

    def __init__(self, words: list[str], folder: Path | None, takes_seed: bool) -> None:
        """Run it in the space's folder, unless only the working folder has a file that it names."""
        folders = [folder, Path.cwd()] if folder else [Path.cwd()]
        self.words, self._folder = words, next((it for it in folders if _named_files(words, it)), folders[0])
        self.name, self._takes_seed = shlex.join(it for it in words if it[:2] != "${")[:120], takes_seed
        self.options = {"interface": self.interface, "takes_seed": takes_seed}

    @property
    def gets_seed(self) -> bool:
        return self._takes_seed or "seed" in named_in(self.words)

    @cached_property
    def sent(self) -> Program:
        contents = {name: path.read_bytes() for name, path in self.travelling().items()}
        return Program(self.words, self._folder, contents, self._takes_seed)

    def files(self) -> dict[str, Path]:
        """Return the files that it names, the modules that those import, and its configuration files."""
        named = _named_files(self.words, self._folder)
        scripts = [path for path in named if path.suffix == ".py" or path.is_dir()]
        imported = user_code.files_of(user_code.reached_from(scripts, [*(it.parent for it in scripts), self._folder]))
        configs = (path for path in self._beside() if path.suffix in CONFIG_SUFFIXES)
        paths = [path for path in (*named, *imported.values(), *configs) if path.is_file() and _is_small(path)]
        return {os.path.relpath(path, self._folder): path for path in paths}

    def travelling(self) -> dict[str, Path]:
        """Return the files that another machine gets, the most needed first, up to the limit."""
        files = self.files() | {os.path.relpath(path, self._folder): path for path in self._beside()}
        found, total = {}, 0
        for name, path in files.items():
            if not name.startswith("..") and (total := total + path.stat().st_size) <= MOST_BYTES:
                found[name] = path
        return found

    def checksum(self) -> str:
        return hashlib.sha256(repr(self.words).encode()).hexdigest()

    def own_resources(self) -> dict[str, float]:
        return {}

    def _beside(self) -> Iterator[Path]:
        for parent, folders, names in islice(os.walk(self._folder), MOST_FOLDERS):
            folders[:] = sorted(name for name in folders if _may_hold_code(Path(parent, name)))
            for path in (
                Path(parent, name) for name in sorted(names) if name.endswith(CODE_SUFFIXES + CONFIG_SUFFIXES)
            ):
                is_plain = os.access(path, os.R_OK) and _is_small(path) and path.name[0] != "."
                if is_plain and (path.suffix in CODE_SUFFIXES or not _A_SPACE.search(path.read_bytes())):
                    yield path


def _is_small(path: Path) -> bool:
    return path.stat().st_size <= MOST_FILE_BYTES


def _may_hold_code(folder: Path) -> bool:
    is_special = any(os.path.exists(folder / it) for it in ("pyvenv.cfg", "conda-meta", "searches"))  # noqa: PTH110
    return folder.name[0] != "." and folder.name not in NOT_CODE and not is_special


def _named_files(words: list[str], folder: Path) -> list[Path]:
    """Return the files in the folder that the command names, and the package or module that follows `-m`."""
    found = []
    for before, word in zip(["", *words], words, strict=False):
        top = word.partition(".")[0]
        names = [f"{top}.py", top] if before == "-m" else [word, word.partition("=")[2]]
        paths = (folder / name for name in names if name and not name.endswith(".env") and len(name) < 250)
        found += [it for it in paths if os.path.isfile(it) or (before == "-m" and os.path.isdir(it))]  # noqa: PTH112, PTH113
    return [path for path in found if not user_code.is_installed(path) and not (path.is_file() and _is_binary(path))]


def _is_binary(path: Path) -> bool:
    """Tell an interpreter such as /usr/bin/python from the user's own files."""
    return os.access(path, os.X_OK) and path.parent.name == "bin"
