"""Packing a call and the local files that it names into one archive for the head. This runs on the user's machine."""

import contextlib
import json
import os
import socket
import uuid
import zipfile
from functools import partial
from pathlib import Path
from typing import Any

from san_search import __version__
from san_search.cluster import tracking
from san_search.cluster.uploads import digest_of, folder_name
from san_search.functions.kind import FUNCTION
from san_search.functions.recipe import FunctionRecipe
from san_search.record.secrets import SENT, variable_of
from san_search.record.store import ON_HEAD
from san_search.search.flags import Flags
from san_search.search.pairs import split_pairs
from san_search.search.provenance import origin
from san_search.search.ranges import range_text
from san_search.search.spaces import FROM_PYTHON, load_space
from san_search.support import user_code
from san_search.support.errors import InputError
from san_search.support.masking import masked, masked_names, secrets_in
from san_search.support.settings import Settings, Typed, as_meant
from san_search.text.task import local_files

#: The names of the file and the folders in the archive.
CALL, UPLOADS, CORPORA, CODE, OBJECTS = "call.json", "uploads", "corpora", "code", "objects"
#: A placeholder for the head's folder of uploads. Its NUL keeps it apart from any real path or setting.
PLACE = "\0uploads"
#: The limits on an archive's size. Ray's dashboard accepts 100 MiB, and data compresses to about a third.
MOST_BYTES, MOST_UNPACKED_BYTES = 100 * 10**6, 1000 * 10**6
#: The variables that apply on the head too, whichever MLflow it logs to.
FORWARDED = ("SAN_SEARCH_UPLOAD_TEXTS", "SAN_SEARCH_TRACKING")
#: The functions that never use MLflow, and so are sent without its credentials.
UNTRACKED = ("show", "report", "fetch", "logs", "add", "stop", "schedule_list", "schedule_remove")


class Call:
    """A public function's name and arguments, with the files and code that they refer to.

    Each file's path on the head follows from its content, so no call can change what another one reads.
    """

    def __init__(self, function: str, arguments: dict[str, Any]) -> None:
        self.function, self.arguments = function, {key: it for key, it in arguments.items() if it is not None}
        self._files: dict[str, Path] = {}
        self._spaces: dict[str, dict[str, Any]] = {}
        #: Functions and classes that the head could not import, pickled, by their names.
        self._objects: dict[str, bytes] = {}
        self._modules: dict[str, Path] = {}
        self._secrets: dict[str, Any] = {}
        #: The files of the user's code whose commit and uncommitted changes the search records.
        self._tracked: list[Path] = []
        #: What the user should hear about their space, which reaches the head as one of ours.
        self.notes: list[str] = []
        given = self.arguments
        command = masked({key: user_code.name_of(it) for key, it in given.items()})
        #: Identifies the command, its user, machine and working folder, whatever its files hold.
        self.origin = digest_of([socket.gethostname(), os.getuid(), Path.cwd(), function, command])
        given |= {key: self._code(given[key], key) for key in ("method", "trainable") if key in given}
        if "data" in given:
            given["data"] = self._data(given["data"])
        if "space" not in given and "command" in given:
            raise InputError("a command needs a space")
        is_text = (
            self._space()
            if "space" in given
            else not given.keys() & FUNCTION.markers
            and bool(given.keys() & {"data", "start_from"} or function != "run")
        )
        for key in given.keys() & {"settings", "fixed"}:
            # JSON would turn what was typed as a number into a string.
            settings = {name: it if is_text else as_meant(it) for name, it in given[key].items()}
            given[key] = self._masked(local_files.send_settings(settings, self._send) if is_text else settings)
        if "ranges" in given:
            given["ranges"] = {key: range_text(key, it) for key, it in given["ranges"].items()}
        if "pairs" in given:
            given["pairs"] = split_pairs(given["pairs"])
        if "params" in given:
            given["typed"] = [key for key, it in given["params"].items() if isinstance(it, Typed)]
        self._code_folder = self._send(CODE, self._modules) if self._modules else None

    @property
    def digest(self) -> str:
        """Identify the call by its arguments and the content of its files, wherever it comes from."""
        return digest_of([self.function, sorted(self.arguments.items()), self._code_folder, self._objects])

    def write(self, path: Path, known: list[str]) -> None:
        """Write the archive. `known` holds the digests of the records that the head need not send back."""
        call: dict[str, Any] = {"version": __version__, "function": self.function, "arguments": self.arguments}
        call |= {"known": known, "spaces": self._spaces, "code": self._code_folder}
        call["executable"] = [name for name, file in self._modules.items() if os.access(file, os.X_OK)]
        is_search = self.function in ("run", "sweep", "reproduce")
        call["provenance"] = origin(self._tracked, self._secrets.values()) if is_search else {}
        variables = call["environment"] = {name: os.environ[name] for name in FORWARDED if name in os.environ}
        call["certificates"] = {}
        if self.function not in UNTRACKED and tracking.is_reachable():
            variables |= tracking.variables()
            call["certificates"] = tracking.certificates(with_private_key=self.function != "schedule_install")
        if self._secrets:
            variables[SENT] = json.dumps(self._secrets)
        # Ray would unpack equal archives into one folder, and each job empties its own.
        call["id"] = uuid.uuid4().hex
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
            archive.writestr(CALL, json.dumps(call, default=str))
            for name, file in self._files.items():
                archive.write(file, name)
            for name, pickled in self._objects.items():
                archive.writestr(f"{OBJECTS}/{name}", pickled)
        _check_size(path.stat().st_size, MOST_BYTES)

    def _data(self, data: Any) -> str:
        """Add the data to the archive, and return the name by which the head finds it."""
        if not isinstance(data, str | os.PathLike):
            raise InputError("a cluster reads its data from a file; save the table, and give its path")
        self._files |= {f"{CORPORA}/{name}": file for name, file in local_files.corpus_files(data).items()}
        return local_files.send_data(data, self._send)

    def _code(self, given: Any, what: str, folder: Path | None = None) -> Any:
        """Add the user's function or class to the archive, if `given` is one, and return its name."""
        if isinstance(name := user_code.name_of(given), str) and user_code.is_name(name):
            found = user_code.resolve(name, what, folder)
            if not user_code.is_importable(name):
                if self.function == "schedule_add":
                    raise InputError(f"a schedule imports {name} each time; move it into a module")
                self._objects[name] = user_code.UserCode.of(name, found).pickled
            self._modules |= user_code.files_of(user_code.sources(name))
            self._tracked += user_code.files_of(user_code.own_code(name)).values()
        return name

    def _masked(self, settings: Settings) -> Settings:
        """Return the settings with their secrets masked. Those travel in variables, which the head does not keep."""
        variables = {name: variable_of(name) for name in masked_names(settings)}
        self._secrets |= {name: os.environ[it] for name, it in variables.items() if it in os.environ}
        self._secrets |= secrets_in(settings)
        return masked(settings)

    def _space(self) -> bool:
        """Add the space, and the files and code that it names. Return whether it trains a text model."""
        given = self.arguments
        named = {key: given[key] for key in ("method", *FUNCTION.flags) if key in given}
        space = load_space(given["space"], Flags.of(**named))
        content, is_text = space.as_written(), space.task == "text"
        if is_text:
            for method in local_files.methods_of(content):
                self._code(method, "method")
        elif isinstance(space.recipe, FunctionRecipe) and space.recipe.command:
            self._modules |= (program := space.recipe.program()).travelling()
            self._tracked += program.files().values()
        else:
            self._code(content["trainable"], "trainable", space.recipe.folder)
        self.notes += space.notes
        if content.get("data") and "data" not in given:
            content["data"] = self._data(content["data"])
        elif content.get("data"):
            # The space's data stays here, and need not exist. A search that resumes without --data compares its place.
            with contextlib.suppress(InputError):
                content["data"] = local_files.send_data(content["data"], partial(self._send, include=False))
        if is_text and not space.shipped:
            local_files.send_space(content, self._send)
        content["settings"] = self._masked(content["settings"])
        if space.source == FROM_PYTHON:
            given["space"] = content
        elif not space.shipped:
            self._spaces[place := f"{digest_of(content)}/{Path(space.source).name}"] = content
            given["space"] = f"{PLACE}/{place}"
        return is_text

    def _send(self, name: str, files: dict[str, Path], include: bool = True) -> str:
        """Add a file or a folder to the archive, and return its path on the head.

        `files` is keyed by the paths within the folder, or by "." for a single file. Without `include`, only the path
        is worked out.
        """
        # A file of secrets may lie among the data, or in an encoder's folder.
        named = {Path(name, inside).as_posix(): file for inside, file in files.items() if file.suffix != ".env"}
        _check_size(sum(file.stat().st_size for file in {*self._files.values(), *named.values()}), MOST_UNPACKED_BYTES)
        folder = folder_name(named)
        if include:
            self._files |= {f"{UPLOADS}/{folder}/{inside}": file for inside, file in named.items()}
        return f"{PLACE}/{folder}/{name}"


def _check_size(size: int, most: int) -> None:
    if size > most:
        raise InputError(
            f"{size / 1e6:,.0f} MB is too much to send with a job, which takes {MOST_BYTES / 1e6:.0f} MB as a zip; "
            f"copy the file to the head with `ray rsync-up`, and name it as {ON_HEAD}PATH"
        )
