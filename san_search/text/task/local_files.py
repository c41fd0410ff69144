"""The local files and code that a text task names, which have to travel with a job to a cluster."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from san_search.record.store import ON_HEAD
from san_search.support.settings import Settings, plain_name
from san_search.text.data.download import checksums, corpus_folder
from san_search.text.data.pretrained import encoder_files, full_name
from san_search.text.data.readers.sources import list_files
from san_search.text.data.sources import is_built_in

Given = str | os.PathLike[str]
#: Takes the name of a file or folder, and its files by their paths within it. Returns its path on the head.
Send = Callable[[str, dict[str, Path]], str]


def send_data(data: Given, send: Send) -> str:
    """Send the data's files, and return the name by which the head finds them."""
    return str(data) if is_built_in(data) else _send_path(data, send)


def corpus_files(data: Given) -> dict[str, Path]:
    """Return the files of a built-in corpus, as `CORPUS/FILE`, if the user keeps a copy of it in SAN_SEARCH_DATA."""
    if not is_built_in(data) or data == "demo" or not os.environ.get("SAN_SEARCH_DATA"):
        return {}
    folder = corpus_folder(str(data))
    return {f"{data}/{name}": folder / name for name in checksums(str(data))}


def send_settings(settings: Settings, send: Send) -> Settings:
    """Send the files that the settings name, and return the settings with the head's paths."""
    named = {plain_name(key): value for key, value in settings.items()}
    return {key: _SENDERS[key](value, send) if key in _SENDERS and value else value for key, value in named.items()}


def send_space(content: dict[str, Any], send: Send) -> None:
    """Send the files that a space's settings, choices and starting points name, and put the head's paths into it."""
    content["settings"] = send_settings(content["settings"], send)
    for key in content["space"].keys() & _SENDERS.keys():
        dimension = content["space"][key]
        dimension["choices"] = [send_settings({key: choice}, send)[key] for choice in dimension["choices"]]
    if "start" in content:
        content["start"] = [send_settings(point, send) for point in content["start"]]


def methods_of(content: dict[str, Any]) -> list[str | None]:
    """Return every method that a space can train. Any of them may be the user's own class."""
    return [content["method"], *content["space"].get("method", {}).get("choices", ())]


def _send_path(given: Given, send: Send) -> str:
    if os.fspath(given).startswith(ON_HEAD):
        return os.fspath(given).removeprefix(ON_HEAD)
    path = Path(given).expanduser().resolve()
    return send(path.name, {str(file.relative_to(path)): file for file in list_files(path, [])})


def _send_encoder(given: Given, send: Send) -> str:
    """Send an encoder's folder. The head downloads an encoder from the Hub by itself."""
    if not (folder := Path(name := full_name(os.fspath(given)))).is_absolute():
        return name.removeprefix(ON_HEAD)
    return send(folder.name, {str(file): folder / file for file in encoder_files(folder)})


#: The settings whose values can name local files.
_SENDERS = {"word_vectors": _send_path, "pretrained": _send_encoder}
