"""On the user's machine: a call and the local files that it names, as one archive for the head."""

import contextlib
import json
import os
import socket
import uuid
import zipfile
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from san_search import __version__
from san_search.cluster.uploads import digest_of, folder_name
from san_search.execution.task import Recipe
from san_search.record.secrets import SENT, variable_of
from san_search.record.store import ON_HEAD
from san_search.search.spaces import FROM_PYTHON, load_space
from san_search.support import user_code
from san_search.support.errors import InputError
from san_search.support.masking import masked, masked_names, secrets_in
from san_search.support.settings import Settings, as_meant, plain_name
from san_search.text.data.download import checksums, corpus_folder
from san_search.text.data.pretrained import encoder_files, full_name
from san_search.text.data.readers.sources import list_files
from san_search.text.data.sources import is_built_in
from san_search.tracking.connection import given_uri

#: In the archive.
CALL, UPLOADS, CORPORA, CODE, OBJECTS = "call.json", "uploads", "corpora", "code", "objects"
#: Stands for the head's folder of uploads. No path or setting of a user can hold it.
PLACE = "\0uploads"
#: Of an archive, of which Ray's dashboard takes 100 MiB. Data shrinks to about a third in it.
MOST_BYTES, MOST_UNPACKED_BYTES = 100 * 10**6, 1000 * 10**6
TRACKING = ("MLFLOW_TRACKING_URI", "MLFLOW_TRACKING_USERNAME", "MLFLOW_TRACKING_PASSWORD", "MLFLOW_TRACKING_TOKEN")
#: The user's choices that hold on the head too, whichever MLflow it logs to.
CHOICES = ("SAN_SEARCH_UPLOAD_TEXTS",)
#: These never talk to MLflow, so its credentials do not go along with them.
UNTRACKED = ("show", "report", "fetch", "schedule_list", "schedule_remove")


class Call:
    """Each file's place on the head follows from its content, so no call can change what another one reads."""

    def __init__(self, function: str, arguments: dict[str, Any]) -> None:
        self.function, self.arguments = function, {key: it for key, it in arguments.items() if it is not None}
        self._files: dict[str, Path] = {}
        self._spaces: dict[str, dict[str, Any]] = {}
        #: Functions and classes that the head could not import, pickled, by their names.
        self._objects: dict[str, bytes] = {}
        self._modules: dict[str, Path] = {}
        self._secrets: dict[str, Any] = {}
        given = self.arguments
        command = masked({key: user_code.name_of(it) for key, it in given.items()})
        #: The same for the same command in the same folder of one user's machine, whatever its files hold.
        self.origin = digest_of([socket.gethostname(), os.getuid(), Path.cwd(), function, command])
        given |= {key: self._code(given[key], key) for key in ("method", "trainable") if key in given}
        if "data" in given:
            given["data"] = self._data(given["data"])
        is_text = self._space() if "space" in given else True
        if "settings" in given:
            given["settings"] = self._settings(given["settings"]) if is_text else _as_meant(given["settings"])
            given["settings"] = self._masked(given["settings"])
        self._code_folder = self._send(CODE, self._modules) if self._modules else None

    @property
    def digest(self) -> str:
        """The same for the same call with the same content, wherever it comes from."""
        return digest_of([self.function, sorted(self.arguments.items()), self._code_folder, self._objects])

    def write(self, path: Path, known: list[str]) -> None:
        """`known` holds the digests of the records that need not come back."""
        call: dict[str, Any] = {"version": __version__, "function": self.function, "arguments": self.arguments}
        call |= {"known": known, "spaces": self._spaces, "code": self._code_folder}
        call["environment"] = {} if self.function in UNTRACKED else shared_tracking()
        call["environment"] |= {name: os.environ[name] for name in CHOICES if name in os.environ}
        call["environment"] |= {SENT: json.dumps(self._secrets)} if self._secrets else {}
        # Ray would unpack equal archives into one folder, and each job empties its own.
        call["id"] = uuid.uuid4().hex
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
            archive.writestr(CALL, json.dumps(call, default=str))
            for name, file in self._files.items():
                archive.write(file, name)
            for name, pickled in self._objects.items():
                archive.writestr(f"{OBJECTS}/{name}", pickled)
        _check_size(path.stat().st_size, MOST_BYTES)

    def _data(self, data: Any, send: bool = True) -> str:
        if not isinstance(data, str | os.PathLike):
            raise InputError("a cluster reads its data from a file; save the table, and give its path")
        if not is_built_in(data):
            return self._upload(data, send)
        if send and data != "demo" and os.environ.get("SAN_SEARCH_DATA"):
            folder = corpus_folder(str(data))
            self._files |= {f"{CORPORA}/{data}/{name}": folder / name for name in checksums(str(data))}
        return str(data)

    def _code(self, given: Any, what: str, folder: Path | None = None) -> Any:
        """Take along the user's function or class, if it is one, and give its name."""
        if isinstance(name := user_code.name_of(given), str) and user_code.is_name(name):
            found = user_code.resolve(name, what, folder)
            if not user_code.is_importable(name):
                if self.function == "schedule_add":
                    raise InputError(f"a schedule imports {name} each time; move it into a module")
                self._objects[name] = user_code.UserCode.of(name, found).pickled
            for top in user_code.sources(name):
                for file in top.rglob("*.py") if top.is_dir() else [top]:
                    self._modules[str(file.relative_to(top.parent))] = file
        return name

    def _settings(self, settings: Settings) -> Settings:
        senders = {"word_vectors": self._upload, "pretrained": self._encoder}
        named = {plain_name(key): it for key, it in settings.items()}
        return {key: senders[key](it) if key in senders and it else it for key, it in named.items()}

    def _masked(self, settings: Settings) -> Settings:
        """Secrets travel in the job's environment, which the head does not keep."""
        variables = {name: variable_of(name) for name in masked_names(settings)}
        self._secrets |= {name: os.environ[it] for name, it in variables.items() if it in os.environ}
        self._secrets |= secrets_in(settings)
        return masked(settings)

    def _encoder(self, given: str | os.PathLike[str]) -> str:
        """The head downloads one from the Hub by itself."""
        if not (folder := Path(name := full_name(os.fspath(given)))).is_absolute():
            return name.removeprefix(ON_HEAD)
        return self._send(folder.name, {str(file): folder / file for file in encoder_files(folder)})

    def _space(self) -> bool:
        """Whether it is the space of a text model, whose settings may name files."""
        given = self.arguments
        named = {key: given[key] for key in ("method", "trainable", "metric", "mode", "resources") if key in given}
        space = load_space(given["space"], Recipe(**named))
        content, is_text = space.as_written(), space.task == "text"
        for method in (content["method"], *content["space"].get("method", {}).get("choices", ())):
            self._code(method if is_text else None, "method")
        self._code(content["trainable"], "trainable", space.recipe.folder)
        if content["data"] and "data" not in given:
            content["data"] = self._data(content["data"])
        elif content["data"]:
            # The space's data stays here, and need not exist. A search that resumes without --data compares its place.
            with contextlib.suppress(InputError):
                content["data"] = self._data(content["data"], send=False)
        if is_text and not space.shipped:
            content["settings"] = self._settings(content["settings"])
            for key in content["space"].keys() & {"word_vectors", "pretrained"}:
                dimension = content["space"][key]
                dimension["choices"] = [self._settings({key: each})[key] for each in dimension["choices"]]
            content |= {"start": list(map(self._settings, content["start"]))} if "start" in content else {}
        content["settings"] = self._masked(content["settings"])
        if space.source == FROM_PYTHON:
            given["space"] = content
        elif not space.shipped:
            self._spaces[place := f"{digest_of(content)}/{Path(space.source).name}"] = content
            given["space"] = f"{PLACE}/{place}"
        return is_text

    def _upload(self, given: str | os.PathLike[str], send: bool = True) -> str:
        if os.fspath(given).startswith(ON_HEAD):
            return os.fspath(given).removeprefix(ON_HEAD)
        path = Path(given).expanduser().resolve()
        return self._send(path.name, {str(file.relative_to(path)): file for file in list_files(path, [])}, send)

    def _send(self, name: str, files: dict[str, Path], send: bool = True) -> str:
        """Take along a file or a folder, and return its place. `files` has the paths within it, or "." for itself."""
        # A file of secrets may lie among the data, or in an encoder's folder.
        named = {Path(name, inside).as_posix(): file for inside, file in files.items() if file.suffix != ".env"}
        _check_size(sum(file.stat().st_size for file in {*self._files.values(), *named.values()}), MOST_UNPACKED_BYTES)
        folder = folder_name(named)
        if send:
            self._files |= {f"{UPLOADS}/{folder}/{inside}": file for inside, file in named.items()}
        return f"{PLACE}/{folder}/{name}"


def shared_tracking() -> dict[str, str]:
    """The user's MLflow server, unless only this machine can reach it."""
    uri = urlsplit(given_uri() or "")
    if uri.hostname in (None, "localhost", "127.0.0.1", "::1"):
        return {}
    return {name: os.environ[name] for name in TRACKING if name in os.environ}


def _as_meant(settings: Settings) -> Settings:
    """JSON would make texts of what was typed as a number."""
    return {key: as_meant(value) for key, value in settings.items()}


def _check_size(size: int, most: int) -> None:
    if size > most:
        raise InputError(
            f"{size / 1e6:,.0f} MB is too much to send with a job, which takes {MOST_BYTES / 1e6:.0f} MB as a zip; "
            f"copy the file to the head with `ray rsync-up`, "
            f"and name it as {ON_HEAD}PATH"
        )
