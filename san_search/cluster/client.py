"""The package's functions, carried out on a cluster's head."""

import json
import os
import re
import shutil
import tempfile
import uuid
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from san_search.cluster import copies
from san_search.cluster.dashboard import TROUBLE, Dashboard, Left
from san_search.cluster.entrypoint import LINK
from san_search.cluster.packing import Call, shared_tracking
from san_search.cluster.ssh import ssh_arguments, tunnel
from san_search.cluster.stopper import stopped_afterwards
from san_search.record.store import Location, Store, check_name, dated_name
from san_search.reports.report import check_output
from san_search.reports.summary import REPORT
from san_search.schedule.calendar import check_zone
from san_search.search.spaces import DEFAULT_SPACE, SpaceLike
from san_search.support.errors import InputError, SanSearchError
from san_search.support.patching import environment
from san_search.support.ports import free_port, past_the_proxy
from san_search.support.progress import Progress
from san_search.tracking.connection import DEFAULT_PORT

DASHBOARD_PORT = 8265
#: What the function of the same name returns, as it came back in JSON.
Result = Any


class Cluster:
    """A running cluster, given by its file for `ray up`, or by its dashboard's address such as `http://HOST:8265`.

    Each method takes the arguments of the function of its name, and runs that on the head as a Ray job. Local files go
    along. Finished searches come back into `store`, and the paths in a result are those of these copies.
    """

    def __init__(self, cluster: str | os.PathLike[str]) -> None:
        self._given = os.fspath(cluster)
        direct = self._given.startswith(("http://", "https://"))
        if direct and not re.match(r"https?://(\w[\w.-]*|\[[\da-fA-F:]+\])(:\d{1,5})?(/|$)", self._given):
            raise InputError(f"{self._given} is no address; a dashboard's is like http://HOST:{DASHBOARD_PORT}")
        self._ssh = None if direct else ssh_arguments(Path(cluster).expanduser())

    def run(self, space: SpaceLike = DEFAULT_SPACE, **arguments: Any) -> Result:
        return self._search("run", space, **arguments)

    def sweep(self, space: SpaceLike, **arguments: Any) -> Result:
        return self._search("sweep", space, **arguments)

    def reproduce(self, table: str, **arguments: Any) -> Result:
        return self._search("reproduce", table, **arguments)

    def show(self, name: str | None = None, *, store: Location = None) -> Result:
        return self._call("show", {"name": name}, store)["result"]

    def report(self, name: str, output: str | os.PathLike[str] | None = None, *, store: Location = None) -> Result:
        path = None if output is None else check_output(output)
        result = self._call("report", {"name": name}, store)["result"]
        if not path:
            return result
        path.parent.mkdir(parents=True, exist_ok=True)
        return {"report": str(shutil.copyfile(result["report"], path))}

    def fetch(self, name: str | None = None, *, store: Location = None) -> Result:
        """Copy one search, or all, into `store`. Returns `fetched`: each name with the folder of its copy."""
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
        """Without a file there is no tunnel, and the link is one on the head's own loopback."""
        with ExitStack() as stack:
            near = free_port(port, DEFAULT_PORT) if self._ssh else None

            def on_link(link: str) -> None:
                if self._ssh and near and (far := urlsplit(link)).hostname == "127.0.0.1":
                    stack.enter_context(tunnel(self._ssh, near, far.port or 80))
                    link = far._replace(netloc=f"127.0.0.1:{near}").geturl()
                on_ready(link)

            self._call("ui", {"name": name, "port": None if self._ssh else port}, store, on_link=on_link)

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
        """The name is chosen here, so that the user has it before the connection can break."""
        what = "table" if function == "reproduce" else "space"
        name = check_name(
            arguments.get("name") or dated_name(Path(space).stem if isinstance(space, str | os.PathLike) else "search")
        )
        arguments = _on_this_cluster(arguments | {what: space, "name": name, "progress": True})
        return self._call(function, arguments, store, progress, f" with --name '{name}'")["result"]

    def _call(
        self,
        function: str,
        arguments: dict[str, Any],
        store: Location,
        shown: bool = False,
        again: str | None = None,
        on_link: Callable[[str], None] | None = None,
    ) -> Result:
        """A call that takes long has `again`: what the same command needs to take it up."""
        call, home = Call(function, arguments), Store.at(store)
        known = {copies.digest(home.searches / name): home.searches / name for name in home.names()}
        with Progress(shown, "") as bar, tempfile.TemporaryDirectory() as scratch:
            if again and os.environ.get("MLFLOW_TRACKING_URI") and not shared_tracking():
                bar.warn("the head cannot reach your MLFLOW_TRACKING_URI, so it logs into its own store")
            sent, received = Path(scratch) / "call.zip", Path(scratch) / "answer.zip"
            call.write(sent, [digest for digest, folder in known.items() if function != "report" and _whole(folder)])
            bar.status("reaching the cluster")
            with self._dashboard() as address, _advice(again):
                jobs = Dashboard(address)
                running = None if again is None else _under_way(jobs, call, bar)
                # A server that this user's lost connection has left behind is taken over.
                running = jobs.under_way("origin", call.origin) if on_link else running
                job, lasting = running or f"san-search-{function}-{uuid.uuid4().hex[:10]}", on_link is None
                with nullcontext() if lasting else stopped_afterwards(self._given, job, lambda: jobs.has_ended(job)):
                    if not running:
                        jobs.submit(job, call, sent)
                        bar.say(f"submitted as the job {job}; it goes on if this machine stops")
                    jobs.follow(job, lambda line: _relay(line, bar, on_link), lasting)
                bar.status("fetching the results")
                if not jobs.download(job, received) or not zipfile.is_zipfile(received):
                    raise SanSearchError(jobs.last_words(job) + (f". To go on, run it again{again}" if again else ""))
            return _open_answer(received, home, known)

    @contextmanager
    def _dashboard(self) -> Iterator[str]:
        with environment(past_the_proxy()):
            if self._ssh is None:
                yield self._given.rstrip("/")
                return
            with tunnel(self._ssh, port := free_port(None), DASHBOARD_PORT):
                yield f"http://127.0.0.1:{port}"


def stop_job(cluster: str, job: str) -> None:
    with Cluster(cluster)._dashboard() as address:
        Dashboard(address).stop(job)


def _under_way(jobs: Dashboard, call: Call, bar: Progress) -> str | None:
    """Return the job of the same command, if it is still running. Its files may have been edited since."""
    if job := jobs.under_way("call", call.digest):
        bar.say(f"it is running already, as the job {job}")
    elif job := jobs.under_way("origin", call.origin):
        bar.warn(
            f"it is running already, as the job {job}, with your files as they were when it began. "
            "To use them as they are, press Ctrl-C and run it again"
        )
    return job


def _whole(folder: Path) -> bool:
    """A copy that was taken just before its report was written has the last journal, and still lacks something."""
    return (folder / REPORT).exists()


def _on_this_cluster(arguments: dict[str, Any]) -> dict[str, Any]:
    if arguments.get("address"):
        raise InputError("give --cluster or --address, not both")
    return arguments | {"address": "auto"}


@contextmanager
def _advice(again: str | None) -> Iterator[None]:
    command = f"run the same command{again}"
    try:
        yield
    except KeyboardInterrupt as interrupt:
        if again is not None and isinstance(interrupt, Left):
            interrupt.add_note(f"The job goes on. To follow it, {command}")
        elif again is not None:
            interrupt.add_note(f"Nothing finished is lost. To go on, {command}")
        raise
    except TROUBLE as error:
        advice = "" if again is None else f"; the job may go on. To follow or resume it, {command}"
        cause = type(error).__name__ if isinstance(error, OSError) else str(error).strip()[:150]
        raise SanSearchError(f"lost the connection to the cluster ({cause}){advice}") from error


def _relay(line: str, bar: Progress, on_link: Callable[[str], None] | None) -> None:
    if count := re.match(r"(\d+)/(\d+) ", line):
        bar.show(line, int(count[1]), int(count[2]))
    elif line.startswith("waiting "):
        bar.show(line)
    elif line.startswith("warning: "):
        bar.warn(line.removeprefix("warning: "))
    elif on_link and line.startswith(LINK):
        on_link(line.removeprefix(LINK))
    elif not re.match(r"error: |Running entrypoint|\d{4}-\d\d-\d\d .*Runtime env", line):
        bar.say(line)


def _open_answer(path: Path, store: Store, known: dict[str, Path]) -> Result:
    with zipfile.ZipFile(path) as archive:
        answer = json.loads(archive.read(copies.ANSWER))
        if "error" in answer:
            raise (InputError if answer["code"] == 2 else SanSearchError)(answer["error"])
        sent = {name.partition("/")[0] for name in archive.namelist()}
        folders = {
            name: str(copies.unpack(archive, name, store) if name in sent else known[digest])
            for name, digest in answer["records"].items()
        }
    text = json.dumps(answer["result"])
    for name, folder in folders.items():
        text = text.replace(json.dumps(f"{answer['searches']}/{name}/")[:-1], json.dumps(f"{folder}/")[:-1])
    return {"result": json.loads(text), "folders": folders}
