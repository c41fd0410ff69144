"""The client that runs the package's public functions on a cluster's head."""

import json
import os
import re
import shutil
import tempfile
import uuid
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from san_search.cluster import tracking
from san_search.cluster.dashboard import CONNECTION_ERRORS, Dashboard, Detached
from san_search.cluster.entrypoint import ANSWER, MESSAGE
from san_search.cluster.packing import Call
from san_search.cluster.ssh import ssh_arguments, tunnel
from san_search.cluster.stopper import stopped_afterwards
from san_search.record import transfer
from san_search.record.store import Location, Store, check_name, dated_name
from san_search.schedule.calendar import check_zone
from san_search.search.spaces import SpaceLike
from san_search.support.errors import InputError, SanSearchError
from san_search.support.files import export_folder, html_output
from san_search.support.patching import environment
from san_search.support.ports import free_port, past_the_proxy
from san_search.support.progress import Progress
from san_search.tracking.connection import DEFAULT_PORT

DASHBOARD_PORT = 8265
#: What the public function of the same name returns, after a round trip through JSON.
Result = Any


class Cluster:
    """A running cluster, given by its file for `ray up`, or by its dashboard's address such as `http://HOST:8265`.

    Each method takes the arguments of the function of its name, and runs that on the head as a Ray job. Local files are
    uploaded. Finished searches are copied into `store`, and the paths in a result point to these copies.
    """

    def __init__(self, cluster: str | os.PathLike[str]) -> None:
        self._given = os.fspath(cluster)
        direct = self._given.startswith(("http://", "https://"))
        if direct and not re.match(r"https?://(\w[\w.-]*|\[[\da-fA-F:]+\])(:\d{1,5})?(/|$)", self._given):
            raise InputError(f"{self._given} is not a valid address; give one like http://HOST:{DASHBOARD_PORT}")
        self._ssh = None if direct else ssh_arguments(Path(cluster).expanduser())

    def run(self, space: SpaceLike | None = None, **arguments: Any) -> Result:
        return self._search("run", space, **arguments)

    def sweep(self, space: SpaceLike | None = None, **arguments: Any) -> Result:
        return self._search("sweep", space, **arguments)

    def reproduce(self, table: str, **arguments: Any) -> Result:
        return self._search("reproduce", table, **arguments)

    def show(self, name: str | None = None, *, store: Location = None) -> Result:
        return self._call("show", {"name": name}, store)["result"]

    def logs(
        self,
        name: str,
        trial: int | str,
        *,
        follow: Callable[[str], object] | bool | None = None,
        store: Location = None,
    ) -> Result:
        arguments = {"name": name, "trial": trial, "follow": uuid.uuid4().hex if follow else None}
        on_message = partial(print, end="", flush=True) if follow is True else follow or None
        return self._call("logs", arguments, store, on_message=on_message)["result"]

    def add(self, name: str, params: Mapping[str, Any], *, store: Location = None) -> Result:
        return self._call("add", {"name": name, "params": params}, store)["result"]

    def stop(self, name: str, trial: int | str | None = None, *, store: Location = None) -> Result:
        return self._call("stop", {"name": name, "trial": trial}, store)["result"]

    def report(
        self,
        name: str,
        output: str | os.PathLike[str] | None = None,
        *,
        export: str | os.PathLike[str] | None = None,
        by_domain: bool = False,
        store: Location = None,
    ) -> Result:
        """Fetch the report with its record. An export is made here, from that copy."""
        path, folder = None if output is None else html_output(output), export_folder(export, by_domain)
        result = self._call("report", {"name": name}, store)["result"]
        if folder:
            from san_search.reports.report import report

            return report(Path(result["report"]).parent.name, path, export=folder, by_domain=by_domain, store=store)
        if not path:
            return result
        path.parent.mkdir(parents=True, exist_ok=True)
        return {"report": str(shutil.copyfile(result["report"], path))}

    def fetch(self, name: str | None = None, *, store: Location = None) -> Result:
        """Copy one search, or all, into `store`. The result's `fetched` maps each name to its folder."""
        return {"fetched": self._call("fetch", {"name": name}, store)["folders"]}

    def sync(self, name: str | None = None, *, store: Location = None) -> Result:
        return self._call("sync", {"name": name}, store)["result"]

    def ui(
        self,
        name: str | None = None,
        *,
        port: int | None = None,
        store: Location = None,
        on_ready: Callable[[str], object] = print,
    ) -> None:
        """Serve MLflow's UI on the head. Without a cluster file there is no tunnel, so the link works only there."""
        with ExitStack() as stack:
            local_port = free_port(port, DEFAULT_PORT) if self._ssh else None

            def on_link(link: str) -> None:
                if self._ssh and local_port and (remote := urlsplit(link)).hostname == "127.0.0.1":
                    stack.enter_context(tunnel(self._ssh, local_port, remote.port or 80))
                    link = remote._replace(netloc=f"127.0.0.1:{local_port}").geturl()
                on_ready(link)

            self._call("ui", {"name": name, "port": None if self._ssh else port}, store, on_message=on_link)

    def schedule_add(
        self, name: str, space: str | os.PathLike[str], *, store: Location = None, **arguments: Any
    ) -> Result:
        arguments |= {"name": name, "space": space, "timezone": check_zone(arguments.get("timezone"))}
        return self._call("schedule_add", _on_this_cluster(arguments), store)["result"]

    def schedule_list(self, *, store: Location = None) -> Result:
        return self._call("schedule_list", {}, store)["result"]

    def schedule_remove(self, name: str, *, store: Location = None) -> Result:
        return self._call("schedule_remove", {"name": name}, store)["result"]

    def schedule_now(self, name: str, *, store: Location = None, progress: bool = False) -> Result:
        return self._call("schedule_now", {"name": name, "progress": True}, store, progress, "")["result"]

    def schedule_tick(self, *, store: Location = None, progress: bool = False) -> Result:
        return self._call("schedule_tick", {"progress": True}, store, progress, "")["result"]

    def schedule_install(self, *, write: bool = True, store: Location = None) -> Result:
        return self._call("schedule_install", {"write": write}, store)["result"]

    def _search(
        self, function: str, space: Any, *, store: Location = None, progress: bool = False, **arguments: Any
    ) -> Result:
        """Run a search, sweep or table. Its name is chosen here, so the user has it even if the connection breaks."""
        what = "table" if function == "reproduce" else "space"
        stem = Path(space).stem if isinstance(space, str | os.PathLike) else "search"
        name = check_name(arguments.get("name") or dated_name(stem))
        arguments = _on_this_cluster(arguments | {what: space, "name": name, "progress": True})
        return self._call(function, arguments, store, progress, f" with --name '{name}'")["result"]

    def _call(
        self,
        function: str,
        arguments: dict[str, Any],
        store: Location,
        progress: bool = False,
        resume_hint: str | None = None,
        on_message: Callable[[str], object] | None = None,
    ) -> Result:
        """Run a function on the head, and return its `result` and the `folders` of the records that came back.

        Only a long call has a `resume_hint`, which says what to add to the same command to resume it.
        """
        call, home = Call(function, arguments), Store.at(store)
        known = {transfer.digest(folder): folder for folder in map(home.folder_of, home.names())}
        up_to_date = [
            digest for digest, folder in known.items() if function != "report" and transfer.is_complete(folder)
        ]
        with Progress(progress, "") as bar, tempfile.TemporaryDirectory() as scratch:
            if resume_hint and os.environ.get("MLFLOW_TRACKING_URI") and not tracking.is_reachable():
                bar.warn("the head cannot reach your MLFLOW_TRACKING_URI, so it logs into its own store")
            bar.notes(call.notes)
            sent, received = Path(scratch) / "call.zip", Path(scratch) / "answer.zip"
            call.write(sent, up_to_date)
            bar.status("reaching the cluster")
            with self._dashboard() as address, _advice(resume_hint):
                jobs = Dashboard(address)
                if on_message:
                    # Take over a server that was left behind when this user's connection was lost.
                    running = jobs.find_running("origin", call.origin)
                else:
                    running = None if resume_hint is None else _running_job(jobs, call, bar)
                job = running or f"san-search-{function}-{uuid.uuid4().hex[:10]}"
                with stopped_afterwards(self._given, job, lambda: jobs.has_ended(job)) if on_message else nullcontext():
                    if not running:
                        jobs.submit(job, call, sent)
                        bar.say(f"submitted as the job {job}; it goes on if this machine stops")
                    jobs.follow(job, lambda line: _relay(line, bar, on_message), outlives_client=not on_message)
                bar.status("fetching the results")
                if not jobs.download(job, received) or not zipfile.is_zipfile(received):
                    advice = f". To resume, run it again{resume_hint}" if resume_hint else ""
                    raise SanSearchError(jobs.failure_of(job) + advice)
            return _open_answer(received, home, known)

    @contextmanager
    def _dashboard(self) -> Iterator[str]:
        """Yield the address at which this machine reaches the dashboard, through a tunnel if there is a file."""
        with environment(past_the_proxy()):
            if self._ssh is None:
                yield self._given.rstrip("/")
                return
            with tunnel(self._ssh, port := free_port(None), DASHBOARD_PORT):
                yield f"http://127.0.0.1:{port}"


def stop_job(cluster: str, job: str) -> None:
    with Cluster(cluster)._dashboard() as address:
        Dashboard(address).stop(job)


def _running_job(jobs: Dashboard, call: Call, bar: Progress) -> str | None:
    """Return the job of the same command, if it is still running. Its files may have been edited since."""
    if job := jobs.find_running("call", call.digest):
        bar.say(f"it is running already, as the job {job}")
    elif job := jobs.find_running("origin", call.origin):
        bar.warn(
            f"it is running already, as the job {job}, with your files as they were when it began. "
            "To use them as they are, press Ctrl-C and run it again"
        )
    return job


def _on_this_cluster(arguments: dict[str, Any]) -> dict[str, Any]:
    if arguments.get("address"):
        raise InputError("give --cluster or --address, not both")
    return arguments | {"address": "auto"}


@contextmanager
def _advice(resume_hint: str | None) -> Iterator[None]:
    """Tell the user how to resume after an interrupt or a lost connection."""
    command = f"run the same command{resume_hint}"
    try:
        yield
    except KeyboardInterrupt as interrupt:
        if resume_hint is not None and isinstance(interrupt, Detached):
            interrupt.add_note(f"The job goes on. To follow it, {command}")
        elif resume_hint is not None:
            interrupt.add_note(f"Nothing finished is lost. To resume, {command}")
        raise
    except CONNECTION_ERRORS as error:
        advice = "" if resume_hint is None else f"; the job may go on. To follow or resume it, {command}"
        cause = type(error).__name__ if isinstance(error, OSError) else str(error).strip()[:150]
        raise SanSearchError(f"lost the connection to the cluster ({cause}){advice}") from error


def _relay(line: str, bar: Progress, on_message: Callable[[str], object] | None) -> None:
    """Show a line of the job's log as the local command would have shown it."""
    if count := re.match(r"(\d+)/(\d+) ", line):
        bar.show(line, int(count[1]), int(count[2]))
    elif line.startswith("waiting "):
        bar.show(line)
    elif line.startswith("warning: "):
        bar.warn(line.removeprefix("warning: "))
    elif on_message and line.startswith(MESSAGE):
        on_message(json.loads(line.removeprefix(MESSAGE)))
    elif not re.match(r"error: |Running entrypoint|\d{4}-\d\d-\d\d .*Runtime env", line):
        bar.say(line)


def _open_answer(path: Path, store: Store, known: dict[str, Path]) -> Result:
    """Unpack the records of an answer, and point the paths in its result to them. Raise the job's error, if any."""
    with zipfile.ZipFile(path) as archive:
        answer = json.loads(archive.read(ANSWER))
        if "error" in answer:
            raise (InputError if answer["code"] == 2 else SanSearchError)(answer["error"])
        sent = {name.partition("/")[0] for name in archive.namelist()}
        folders = {
            name: str(transfer.unpack(archive, name, store) if name in sent else known[digest])
            for name, digest in answer["records"].items()
        }
    text = json.dumps(answer["result"])
    for name, folder in folders.items():
        text = text.replace(json.dumps(f"{answer['folders'][name]}/")[:-1], json.dumps(f"{folder}/")[:-1])
    return {"result": json.loads(text), "folders": folders}
