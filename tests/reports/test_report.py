import math
import statistics
from pathlib import Path

import pytest

import san_search
from san_search.analysis.importance import importances
from san_search.reports.views import view_of
from tests.helpers import TINY, reviews, write_space
from tests.playing import planned, play, train_here


@pytest.mark.parametrize("width", [1280, 360])
def test_a_searchs_report_is_whole_offline_fits_the_screen_and_keeps_names_as_text(search, page, width):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(address := Path(search.result["report"]).as_uri())
    assert [url for url in asked if not url.startswith("data:")] == [address]
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert (
        page.locator("#answer p").count() == len(view_of(search.result).answer()) >= 3
        and page.locator("b").count() == 0
    )
    assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") == 4 + 6
    assert all(text in page.inner_text("body") for text in ("R&D <b>", search.result["command"]))


def test_a_sweeps_report_has_verdicts_failures_and_the_edge_warning(store, tmp_path):
    def curve(run):
        return None if run.params["dropout"] == 0.9 else [0.7 + 0.1 * run.params["gamma"] + run.number % 3 / 1e4]

    space = {
        "gamma": {"choices": [0.5, 1]},
        "dropout": {"choices": [0.9]},
        "sigma_init_shape": {"choices": ["uniform"]},
    }
    with planned(store, write_space(tmp_path / "s.yaml", space), "sweep") as plan:
        play(plan, curve)
    text = Path(san_search.report("made", tmp_path / "out.html")["report"]).read_text()
    for part in ("gamma: matters", "sigma_init_shape: flat", "dropout: matters", "Avoid 0.9, where training fails"):
        assert part in text
    assert "the best gamma, 1, lies at the edge" in text and "it &lt;b&gt;broke" in text


@pytest.mark.parametrize("kind", ["search", "sweep"])
@pytest.mark.parametrize("count", [0, 1])
def test_a_report_is_written_however_little_has_run(store, kind, count):
    with planned(store, kind=kind) as plan:
        play(plan, lambda run: [0.8], count)
        plan.next_run(1)
        assert ", running." in Path(san_search.report("made")["report"]).read_text()


def test_importances_are_seeded_and_find_what_matters(store):
    with planned(store, trials=24, repeats=0, prune=False) as plan:
        play(plan, lambda run: [0.8 + 0.01 * math.log10(run.params["sigma_init"])])
    assert importances(plan.record) == importances(plan.record) and importances(plan.record)["sigma_init"] > 0.7


def test_control_characters_in_a_domains_name_do_not_reach_the_report(store):
    with planned(store, data=reviews(("shop", "a\x1b[31m\x07b")), trials=2, repeats=0, settings=TINY) as plan:
        train_here(plan)
    page = Path(san_search.report("made")["report"]).read_text()
    assert "[31m" in page and not set(page) & {"\x1b", "\x07"}


@pytest.mark.parametrize("seeds", [3, "auto"])
def test_a_value_has_its_plain_mean_and_the_base_is_the_same_in_every_panel(store, seeds):
    """The base and one gamma collapse once each. The dropout's noise would hide that in a panel of its own."""

    def curve(run):
        varied, repeat = run.place["varied"], run.place["repeat"]
        if repeat == 2 and (varied is None or run.params["gamma"] == 0.5):
            return [0.45]
        return [0.8 + 0.04 * (varied == "dropout") * (-1) ** repeat + run.number % 3 / 1e3]

    space = {"gamma": {"choices": [0.5, 0.6, 0.7, 0.8]}, "dropout": {"choices": [0.1]}}
    with planned(store, space, "sweep", seeds=seeds) as plan:
        play(plan, curve)
    result, bases = san_search.show("made"), []
    for key, found in result["parameters"].items():
        for point in found["points"]:
            runs = [it for it in result["runs"] if it["varied"] in (None, key) and it["params"][key] == point["value"]]
            assert point["mean"] == pytest.approx(statistics.mean(run["score"] for run in runs))
            assert point["collapsed"] == sum(run["score"] == 0.45 for run in runs)
            if point["value"] == found["base"]:
                bases.append([point[name] for name in ("mean", "low", "high", "repeats", "collapsed")])
    assert bases[0] == bases[1]
    assert Path(san_search.report("made")["report"]).read_text().count(", 1 collapsed</td>") == 3
