"""The `doctor` command: checks this machine, and says what to do about each fault."""

import importlib.util
import os
import platform
import shutil
import statistics
from collections.abc import Iterator
from importlib import metadata
from typing import TypedDict

from san_search import __version__
from san_search.record.store import Location, Store
from san_search.support.errors import InputError
from san_search.support.machine import usable_cores, usable_memory, workers_that_fit
from san_search.tracking.connection import given_uri, is_server, server_version, tracking_uri, web_address

LEAST_FREE_BYTES = 2e9


class Finding(TypedDict):
    what: str
    found: str
    #: What to do about it, if it is a fault.
    advice: str | None


class Timing(TypedDict):
    work: str
    seconds: float


class Diagnosis(TypedDict):
    findings: list[Finding]
    #: Empty unless it was asked for.
    benchmark: list[Timing]


def doctor(*, benchmark: bool = False, store: Location = None) -> Diagnosis:
    """Check the cores, the memory, the GPUs, the store and MLflow. Return what `doctor --json` prints."""
    home = Store.at(store)
    findings = [*_machine(), *_gpus(), _store(home), _mlflow(home), *_extras()]
    return {"findings": findings, "benchmark": list(_timings()) if benchmark else []}


def _finding(what: str, found: str, advice: str | None = None) -> Finding:
    return {"what": what, "found": found, "advice": advice}


def _machine() -> Iterator[Finding]:
    versions = ", ".join(f"{name} {metadata.version(name)}" for name in ("torch", "ray", "optuna", "mlflow"))
    yield _finding("versions", f"san-search {__version__}, Python {platform.python_version()}, {versions}")
    cores, memory = usable_cores(), usable_memory()
    yield _finding("cores", f"{cores} of the machine's {os.cpu_count()}, {platform.system()} on {platform.machine()}")
    fitting = workers_that_fit(memory)
    advice = f"that is room for {fitting} workers, so searches leave cores unused; give them more memory"
    yield _finding("memory", f"{memory / 1e9:.1f} GB", advice if fitting < cores else None)


def _gpus() -> Iterator[Finding]:
    from san_search.text.training.gpu import gpus, verdict, why_unseen

    if not (found := gpus()):
        present = shutil.which("nvidia-smi")
        yield _finding("GPUs", "none that torch can use, so the CPU trains", why_unseen() if present else None)
        return
    for gpu in found:
        capability = ", compute capability {}.{}".format(*gpu.capability) if gpu.kind == "cuda" else ""
        yield _finding("GPU", f"{gpu.name}, {gpu.memory / 1e9:.0f} GB{capability}")
    uses = {"replay": "passed, so steps are replayed", "eager": "passed without CUDA graphs", "cpu": "failed"}
    uses["encoders"] = "passed, so it embeds and fine-tunes"
    verdict.cache_clear()
    checked = verdict(afresh=True)
    yield _finding("GPU check", uses[checked.use], checked.reason)


def _store(store: Store) -> Finding:
    free = shutil.disk_usage(store.nearest_folder).free
    found = f"{store.root}, with {len(store.names())} searches and {free / 1e9:.1f} GB free"
    try:
        store.check_writable()
    except InputError as error:
        return _finding("store", found, str(error))
    advice = f"free some room; {store.cache} may be deleted whenever nothing runs"
    return _finding("store", found, advice if free < LEAST_FREE_BYTES else None)


def _mlflow(store: Store) -> Finding:
    if not (address := web_address(uri := tracking_uri(store))):
        if is_server(uri):
            return _finding("MLflow", "the service in MLFLOW_TRACKING_URI, which san-search sync would try")
        own = "the place in MLFLOW_TRACKING_URI" if given_uri() else "the store's database"
        return _finding("MLflow", f"{own}, served by san-search ui")
    try:
        version = server_version(uri)
    except OSError as error:
        advice = "start it, or correct MLFLOW_TRACKING_URI; searches go on without it, and san-search sync catches up"
        return _finding("MLflow", f"{address} does not answer ({type(error).__name__})", advice)
    advice = "it gets scores and files but no servable model; upgrade it to MLflow 3"
    return _finding("MLflow", f"{address}, version {version}", advice if version.startswith(("1.", "2.")) else None)


def _extras() -> Iterator[Finding]:
    for extra, module, use in (
        ("pretrained", "sentence_transformers", "encoders"),
        ("vectors", "gensim", "word vectors"),
    ):
        has = importlib.util.find_spec(module) is not None
        advice = f"for {use}, install the extra with: pip install '.[{extra}]'"
        yield _finding(extra, "installed" if has else "not installed", None if has else advice)


def _timings() -> Iterator[Timing]:
    from san_search.text.data.examples import prepare
    from san_search.text.data.sources import load_corpus
    from san_search.text.training.gpu import verdict
    from san_search.text.training.loop import Training
    from san_search.text.training.settings import resolve

    corpus, use = load_corpus("demo"), verdict().use
    ways = {"one CPU thread": {"device": "cpu"}}
    ways |= {"the GPU, eager": {"device": "cuda", "cuda_graph": "0"}} if use in ("eager", "replay") else {}
    ways |= {"the GPU, replayed": {"device": "cuda"}} if use == "replay" else {}
    for preset in ("fast", "paper"):
        for name, changes in ways.items():
            settings = resolve("san", preset, corpus, {"encoder": "mlp", "max_features": 5000} | changes)
            training = Training(prepare(corpus, settings), settings)
            seconds = [training.run_epoch()["seconds"] for _ in range(3)][1:]
            yield {"work": f"an epoch of {preset} on the demo, on {name}", "seconds": statistics.mean(seconds)}
