import gc
import json
import os
import subprocess
import sys
from types import SimpleNamespace

import filelock
import pytest
import torch
from threadpoolctl import threadpool_limits

import san_search
from benchmarks import isolation
from san_search.execution.ray_session import ray_session
from san_search.record.store import Store
from san_search.support.machine import collect_garbage_seldom
from san_search.support.patching import environment
from san_search.tracking.connection import tracking_uri
from tests.helpers import ROOT, TINY, reviews, tiny_transformer, write_space
from tests.tracking import browsing

os.environ |= {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
os.environ.pop("MLFLOW_TRACKING_URI", None)
# Ray gives its workers a low priority, at which a test that runs beside them would starve them.
os.environ["RAY_worker_niceness"] = "0"  # noqa: SIM112
# A test trains in its own process and copies nothing to MLflow, unless it is marked `ray` or `mlflow`.
os.environ |= {"SAN_SEARCH_BACKEND": "process", "SAN_SEARCH_TRACKING": "off"}
ON_RAY, WITH_MLFLOW = {"SAN_SEARCH_BACKEND": "ray"}, {"SAN_SEARCH_TRACKING": "on"}
#: Tests with these markers run only with `--all`, or with `--ci` if they are marked `ci` too.
SLOW_KINDS = {"cluster", "fault", "cron", "browser", "example"}
# On tiny tensors, a second thread only spins.
torch.set_num_threads(1)
threadpool_limits(1)


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="Also run the cluster, fault, cron and browser tests.")
    parser.addoption("--ci", action="store_true", help="Also run one test of each of those kinds.")


def markers_of(test):
    names = {marker.name for marker in test.iter_markers()}
    return names | {"browser"} if "page" in test.fixturenames else names


def pytest_collection_modifyitems(config, items):
    def is_wanted(test):
        markers = markers_of(test)
        return config.getoption("--all") or not markers & SLOW_KINDS or (config.getoption("--ci") and "ci" in markers)

    config.hook.pytest_deselected(items=[test for test in items if not is_wanted(test)])
    items[:] = filter(is_wanted, items)


def pytest_collection_finish():
    """Each full collection of garbage would otherwise walk through all of torch."""
    gc.freeze()
    collect_garbage_seldom()


def pytest_pyfunc_call(pyfuncitem):
    """A test that is marked `isolated` is run by a second pytest, in namespaces of its own."""
    if not pyfuncitem.get_closest_marker("isolated") or isolation.INSIDE in os.environ:
        return None
    if not isolation.POSSIBLE:
        pytest.skip("needs root and iproute2")
    inner = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "--all",
        "--tb=short",
        f"--basetemp={pyfuncitem.funcargs['store']}",
        pyfuncitem.nodeid,
    ]
    if subprocess.run(isolation.isolated(inner), cwd=ROOT, timeout=800).returncode:
        pytest.fail("it failed, as its output shows", pytrace=False)
    return True


@pytest.fixture(autouse=True)
def store(tmp_path, request):
    """Every test has a store of its own, and leaves none in the working folder.

    It also leaves the environment as it was. MLflow writes its address there, where the next search would find it.
    """
    markers, variables = markers_of(request.node), {"SAN_SEARCH_STORE": str(tmp_path / "store")}
    if markers & {"ray", "cluster", "fault", "cron"}:
        variables |= ON_RAY
    if markers & {"mlflow", "cluster", "fault", "cron"}:
        variables |= WITH_MLFLOW
    with environment(variables):
        yield tmp_path / "store"


@pytest.fixture
def page():
    if not browsing.PROGRAM:
        pytest.skip("Chromium is not on PATH")
    with browsing.browser_page() as page:
        yield page


@pytest.fixture(scope="module")
def ray_of_the_module():
    """One local Ray for all of a module's searches, which otherwise start one each."""
    with ray_session(None):
        yield


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    """Makes a folder and a JSON value by a function once for the whole run, however many processes run the tests."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def once(name, make):
        folder, made = base / name, base / f"{name}.json"
        with filelock.FileLock(base / f"{name}.lock"):
            if not made.exists():
                folder.mkdir(exist_ok=True)
                made.write_text(json.dumps(make(folder)))
        return folder, json.loads(made.read_text())

    return once


@pytest.fixture(scope="session")
def search(once):
    """One search on Ray and MLflow, for tests that only read. A domain's name holds what pages and MLflow dislike."""
    table = reviews(("shop", "R&D <b>"))

    def make(folder):
        ranges = {key: {"low": 1e-5, "high": 1, "log": True} for key in ("lambda_adv", "lambda_rplr", "sigma_init")}
        space = write_space(folder / "space.yaml", ranges | {"gamma": {"low": 0.5, "high": 1}}, trials=4, repeats=2)
        with environment(ON_RAY | WITH_MLFLOW):
            return san_search.run(space, data=table, name="found", store=folder / "my store")

    folder, result = once("search", make)
    store, space = folder / "my store", folder / "space.yaml"
    return SimpleNamespace(store=store, space=space, table=table, result=result, uri=tracking_uri(Store(store)))


@pytest.fixture(scope="session")
def leak_table(once):
    """One finished table, for the tests that only read."""
    asked = {"data": reviews(("shop", "=R&D_1 | <b>")), "preset": "fast", "settings": TINY, "name": "leak"}
    store, result = once("table", lambda folder: san_search.reproduce("teacher-leak", **asked, seeds=2, store=folder))
    return SimpleNamespace(store=store, asked=asked | {"store": store}, result=result)


@pytest.fixture(scope="session")
def transformer(tmp_path_factory):
    """The folder of a tiny encoder without the files of sentence-transformers."""
    return tiny_transformer(tmp_path_factory.mktemp("bert"))


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    """The folder of a tiny sentence-transformers model."""
    from sentence_transformers import SentenceTransformer

    plain, folder = tiny_transformer(tmp_path_factory.mktemp("bert"), layers=1), tmp_path_factory.mktemp("encoder")
    SentenceTransformer(str(plain), device="cpu").save(str(folder), create_model_card=False)
    return folder
