"""Release 0.1.0 (commit 4e3ae58) wrote `interface.json`. Later releases may only add to that interface."""

import json
import shutil
from pathlib import Path

import pytest

import san_search
from tests.helpers import ROOT, TINY
from tests.released import interface

RELEASED = json.loads(Path(__file__).with_name("interface.json").read_text())


def missing_keys(name, result):
    return set(RELEASED["json"][name]) - interface.keys(json.loads(json.dumps(result)))


def test_the_names_and_their_arguments():
    assert set(RELEASED["names"]) <= set(san_search.__all__)
    now = interface.signatures()
    for name, released in RELEASED["signatures"].items():
        parameters = {key: (kind, default) for key, kind, default in now[name]}
        by_position = [key for key, kind, _ in released if kind.startswith("POSITIONAL")]
        assert list(parameters)[: len(by_position)] == by_position, name
        for key, kind, default in released:
            now_kind, now_default = parameters.pop(key)
            assert now_kind == kind and default in (now_default, "required"), (name, key)
        assert all(default != "required" for _, default in parameters.values()), name


def test_the_commands_and_their_flags():
    now = interface.commands()
    for name, released in RELEASED["commands"].items():
        arguments, flags = now[name]["arguments"], now[name]["flags"]
        assert len(arguments) >= len(released["arguments"]) and sum(arguments) <= sum(released["arguments"]), name
        for flag, facts in released["flags"].items():
            assert flags.pop(flag) in (facts, facts | {"required": False}), (name, flag)
        assert not any(facts["required"] for facts in flags.values()), name


def test_the_keys_of_a_search_and_of_one_training(search, tmp_path):
    search.table.to_pandas().to_csv(tmp_path / "rows.csv")
    trained = san_search.train(search.table, settings=TINY)
    results = {"run": search.result, "train": trained, "inspect": san_search.inspect(search.table)}
    results["predict"] = san_search.predict(trained["model"], tmp_path / "rows.csv", tmp_path / "out.csv")
    results["sync"] = san_search.sync(store=tmp_path / "empty")
    assert not [(name, key) for name, result in results.items() for key in missing_keys(name, result)]


def test_the_keys_of_a_table(leak_table):
    estimate = san_search.reproduce("teacher-leak", **leak_table.asked | {"name": None}, estimate=True)
    named_alike = json.loads(json.dumps(leak_table.result).replace("=R&D_1 | <b>", "R&D <b>"))
    assert not missing_keys("reproduce", named_alike) and not missing_keys("reproduce --estimate", estimate)


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("sweep", lambda: san_search.show("sweep")),
        ("show stopped", lambda: san_search.show("stopped")),
        ("show", san_search.show),
        ("report", lambda: san_search.report("sweep")),
        ("schedule list", san_search.schedule_list),
        ("schedule install", lambda: san_search.schedule_install(write=False)),
        ("schedule remove", lambda: san_search.schedule_remove("nightly")),
        ("schedule tick", lambda: san_search.schedule_remove("nightly") and san_search.schedule_tick()),
    ],
)
def test_the_keys_of_the_other_commands(store, name, call):
    shutil.copytree(ROOT / "tests/fixtures/format-1/store", store)
    assert not missing_keys(name, call())
