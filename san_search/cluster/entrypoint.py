"""The entry point of every job on the head. It runs the call in its working folder, and exits as the command would.

The answer is an archive beside the job's log, since logs are the only files that Ray's dashboard hands out.
"""

import json
import os
import shutil
import signal
import sys
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import san_search
from san_search.cluster import tracking, uploads
from san_search.cluster.packing import CALL, CORPORA, OBJECTS, PLACE, UPLOADS
from san_search.record import transfer
from san_search.record.spec import Spec
from san_search.record.store import Store
from san_search.search import provenance
from san_search.search.goals import as_list
from san_search.support.errors import InputError, SanSearchError, explain
from san_search.support.files import atomic, write_bytes
from san_search.support.progress import Progress
from san_search.support.settings import Typed
from san_search.support.user_code import UserCode
from san_search.text.data.download import cache_folder

#: The file in the answer's archive that holds the result, beside a folder for each record.
ANSWER = ".answer.json"
#: The prefix of a log line that holds a text for the caller as JSON: the link of `ui`, or a training's output.
MESSAGE = "message: "
KEEP_ANSWERS_SECONDS = 3600


def serve(folder: Path, answer_path: Path) -> int:
    """Run the call that was unpacked into `folder`, write the answer, and return the exit code."""
    store = Store.at(os.environ.get("SAN_SEARCH_STORE") or "~/san-search-store")
    answer: dict[str, Any] = {"code": 0, "records": {}}
    try:
        with _emptied(folder):
            call = _unpack(folder, store)
        with tracking.installed(call["certificates"], store.uploads):
            answer["result"], names = _run(call["function"], call["arguments"], store)
        answer["records"] = {name: transfer.digest(store.folder_of(name)) for name in names}
        answer["folders"] = {name: str(store.folder_of(name)) for name in names}
        if call["function"] == "schedule_now" and answer["result"]["ran"][0]["error"]:
            answer["code"] = 1
    except (SanSearchError, OSError, KeyboardInterrupt) as error:
        answer["error"], answer["code"] = explain(error)
        print(f"error: {answer['error']}", flush=True)
    with atomic(answer_path) as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.writestr(ANSWER, json.dumps(answer))
        for name, digest in answer["records"].items():
            if digest not in call["known"]:
                transfer.pack(archive, store.folder_of(name))
    return answer["code"]


@contextmanager
def _emptied(folder: Path) -> Iterator[None]:
    """Empty the job's folder afterwards. Ray would keep it, with MLflow's credentials and a copy of the data."""
    try:
        yield
    finally:
        for path in folder.iterdir():
            (shutil.rmtree if path.is_dir() else os.remove)(path)


def _unpack(folder: Path, store: Store) -> dict[str, Any]:
    """Install the uploaded files, and return the call with their paths filled in."""
    text, kept = (folder / CALL).read_text(), store.uploads
    if (version := json.loads(text)["version"]) != san_search.__version__:
        raise InputError(f"the head has san-search {san_search.__version__} and you have {version}; run `ray up` again")
    places = {f"{PLACE}/{path.name}": uploads.receive(path, kept) for path in folder.glob(f"{UPLOADS}/*")}
    for placeholder, place in (places | {PLACE: kept}).items():
        text = text.replace(json.dumps(placeholder)[1:-1], json.dumps(str(place))[1:-1])
    call = json.loads(text)
    for path in folder.glob(f"{CORPORA}/*/*"):
        with atomic(cache_folder(path.parent.name) / path.name) as draft:
            shutil.copyfile(path, draft)
    for name, content in call["spaces"].items():
        write_bytes(kept / name, json.dumps(content, indent=2, ensure_ascii=False).encode())
    os.environ.update(call["environment"])
    provenance.sent = call["provenance"]
    if call["code"]:
        # The user's code is imported from the working folder, which a schedule also remembers.
        os.chdir(call["code"])
        for name in call["executable"]:
            Path(name).chmod(0o700)
    for path in folder.glob(f"{OBJECTS}/*"):
        UserCode(path.name, path.read_bytes(), None, Path.cwd()).load()
    return call


def _run(function: str, arguments: dict[str, Any], store: Store) -> tuple[Any, list[str]]:
    """Call the function, and return its result and the names of the records to send back."""
    if function == "fetch":
        name = arguments.get("name")
        return None, [store.existing(name).name] if name else store.names()
    if function == "ui":
        arguments["on_ready"] = _tell
    if arguments.get("follow"):
        arguments["follow"] = _tell
    if function == "add":
        arguments["params"] = {
            key: Typed(it) if key in arguments["typed"] else it for key, it in arguments["params"].items()
        }
        del arguments["typed"]
    result = getattr(san_search, function)(**arguments, **_earlier_reading(arguments, store), store=store.root)
    if function in ("run", "sweep", "reproduce") and "name" in result:
        return result, [result["name"]]
    if function == "schedule_now":
        return result, [each["sweep"] for each in result["ran"] if not each["error"]]
    if function == "report":
        return result, [Path(result["report"]).parent.name]
    ended = function == "show" and result.get("state", "running") != "running"
    return result, [arguments["name"]] if ended else []


def _tell(text: str) -> None:
    print(MESSAGE + json.dumps(text), flush=True)


def _earlier_reading(arguments: dict[str, Any], store: Store) -> dict[str, Any]:
    """Return the flags with which the search in `--from` read this file, unless the call has flags of its own.

    An edited file has a new path on the head, so the search would not recognise it by itself.
    """
    named = [name for name in as_list(arguments.get("start_from") or []) if store.has(name)]
    if not (named and arguments.get("data")):
        return {}
    data = Spec.load(store.folder_of(named[0])).data
    was, now = Path(data["source"] or ""), Path(arguments["data"])
    same_file = was.name == now.name and was.parent.parent == now.parent.parent == store.uploads
    return data["options"] if same_file and not data["options"].keys() & arguments.keys() else {}


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    Progress.log_seconds = 2
    folder, logs = Path.cwd(), Path("/proc/self/fd/1").resolve().parent
    os.chdir(Path.home())
    # Workers would inherit the working folder, and with it the test rows.
    config = json.loads(os.environ["RAY_JOB_CONFIG_JSON_ENV_VAR"])
    os.environ["RAY_JOB_CONFIG_JSON_ENV_VAR"] = json.dumps(config | {"runtime_env": {}})
    for old in logs.glob("san-search-*.zip"):
        if old.stat().st_mtime < time.time() - KEEP_ANSWERS_SECONDS:
            old.unlink(missing_ok=True)
    sys.exit(serve(folder, logs / f"{config['metadata']['job_submission_id']}.zip"))


if __name__ == "__main__":
    main()
