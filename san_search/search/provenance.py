"""Who began a record and with which code, and what has changed when it is resumed."""

import getpass
import hashlib
import os
import re
import socket
import subprocess
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, chdir, nullcontext, suppress
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from typing import Any

from san_search import __version__
from san_search.execution.task import Task
from san_search.record.files import CODE_CHANGES, Files
from san_search.record.spec import Provenance, Spec
from san_search.support.masking import mask_code

#: The uncommitted changes are cut after this many characters.
MOST_CHARACTERS = 1_000_000
#: A command may name its data, whose changes would quote rows.
DATA_SUFFIXES = (".csv", ".tsv", ".txt", ".jsonl")
#: The libraries whose versions are also tags in MLflow.
TAGGED = ("torch", "ray", "optuna", "mlflow", "numpy")
#: On a cluster's head, this is what `origin` gave on the machine that sent the job.
sent: dict[str, Any] = {}


def origin(files: Iterable[Path], secrets: Iterable[object] = ()) -> dict[str, Any]:
    """Return the user, the machine, and the commit and the uncommitted `diff` of the repository that has the files."""
    paths = [path.resolve() for path in files if path.suffix not in DATA_SUFFIXES]
    folders = dict.fromkeys([*(path.parent for path in paths), *([] if paths else [Path.cwd()])])
    root = next(filter(None, (_git(folder, "rev-parse", "--show-toplevel") for folder in folders)), "").strip()
    found: dict[str, Any] = {
        "user": _user(),
        "host": socket.gethostname(),
        "commit": None,
        "uncommitted": [],
        "diff": "",
    }
    if root and (commit := _git(Path(root), "rev-parse", "--verify", "HEAD").strip()):
        tracked = ["HEAD", "--", *(str(path) for path in paths if path.is_relative_to(root))]
        names = _git(Path(root), "diff", "--name-only", "-z", *tracked) if tracked[2:] else ""
        diff = _git(Path(root), "diff", "--no-ext-diff", "--no-textconv", "--no-color", *tracked) if names else ""
        found |= {"commit": commit, "uncommitted": names.split("\0")[:-1]}
        found["diff"] = mask_code(diff[:MOST_CHARACTERS], secrets)
    return found


def recorded(spec: Spec, task: Task, folder: Path) -> Spec:
    """Return a new record's spec with its provenance, and write the uncommitted changes into its folder."""
    files, packages = task.code_files(), _packages()
    found = dict(sent) or origin(files.values(), task.secrets.values())
    Files(folder).remove(CODE_CHANGES)
    if diff := found.pop("diff"):
        Files(folder).write(CODE_CHANGES, diff.encode())
    provenance = Provenance(**found, folder=str(Path.cwd()), code=_checksums(files), packages=packages)  # type: ignore[typeddict-item]
    versions = {"san-search": __version__} | {name: packages[name] for name in TAGGED if name in packages}
    return replace(spec, provenance=provenance, versions=versions)


def changes_since(spec: Spec, task: Task) -> list[str]:
    """Return warnings about the user's files and the packages that differ from those that the record began with."""
    warnings, was = list(task.warnings), spec.provenance
    now = _checksums(task.code_files())
    if files := [name for name, checksum in was.get("code", {}).items() if now.get(name, checksum) != checksum]:
        have = "has" if len(files) == 1 else "have"
        warnings = [f"{_some(files)} {have} changed since {spec.name} began, so old scores may not compare"]
    now = _packages()
    if other := [
        f"{name} {now[name]}, not {it}" for name, it in was.get("packages", {}).items() if now.get(name, it) != it
    ]:
        warnings.append(f"{spec.name} began with other packages; it now has {_some(other, '; ')}")
    return warnings


def code_digest(task: Task) -> str:
    return hashlib.sha256(repr((_checksums(task.code_files()), task.code_checksum)).encode()).hexdigest()[:16]


def where_it_began(spec: Spec) -> AbstractContextManager[object]:
    """Enter the working folder of a record's start, if this machine has it."""
    folder = spec.provenance.get("folder")
    return chdir(folder) if folder and Path(folder).is_dir() else nullcontext()


def _some(names: list[str], joint: str = ", ") -> str:
    return joint.join(names[:5]) + (f" and {len(names) - 5} more" if names[5:] else "")


def _checksums(files: Mapping[str, Path]) -> dict[str, str]:
    return {name: hashlib.sha256(path.read_bytes()).hexdigest()[:16] for name, path in files.items()}


def _packages() -> dict[str, str]:
    """Return each installed package's version. Its first lines have both, and parsing the rest would take long."""
    found: dict[str, str] = {}
    for package in metadata.distributions():
        head = (package.read_text("METADATA") or package.read_text("PKG-INFO") or "")[:2000]
        name, version = (re.search(rf"^{field}: (.+)$", head, re.M) for field in ("Name", "Version"))
        if name and version:
            found.setdefault(name[1].lower(), version[1])
    return dict(sorted(found.items()))


def _user() -> str:
    with suppress(KeyError, OSError):
        return getpass.getuser()
    return str(os.getuid())


def _git(folder: Path, *arguments: str) -> str:
    """Return what git prints, or nothing if there is no git or no repository."""
    command = ["git", "--no-optional-locks", "--literal-pathspecs", "-C", str(folder), *arguments]
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.run(command, capture_output=True, check=True, timeout=30).stdout.decode(errors="replace")
    return ""
