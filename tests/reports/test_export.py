"""Figures and tables for a paper."""

import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from matplotlib.figure import Figure

import san_search
from san_search.record.record import Record
from san_search.reports.figures import along
from san_search.reports.tables import Table
from san_search.reports.views import view_of
from tests.cli.in_process import cli
from tests.helpers import TINY, reviews, write_space
from tests.playing import planned, play

ODD = r"=R&D_1 #2 {50%} \input{x} $λ^~"


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    store = tmp_path_factory.mktemp("swept")
    space = {"lambda_adv": {"choices": [1e-3, 0.1]}, "discriminator_norm": {"choices": ["pooled"]}}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SAN_SEARCH_BACKEND", "process")
        patch.setenv("SAN_SEARCH_TRACKING", "off")
        result = san_search.sweep(
            space, data=reviews(("shop", ODD)), settings=TINY, pairs=[list(space)], seeds=2, name="s", store=store
        )
    san_search.report("s", export=store / "out", by_domain=True, store=store)
    return result, store


def compiles(folder):
    """Set all the figures and tables in a document that loads nothing but graphicx."""
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not on PATH")
    parts = [rf"\input{{{it.name}}}\clearpage" for it in folder.glob("*.tex")]
    parts += [rf"\includegraphics[width=5cm]{{{it.name}}}\par" for it in folder.glob("*.pdf")]
    document = [r"\documentclass{article}\usepackage{graphicx}\begin{document}", *parts, r"\end{document}"]
    (folder / "paper.tex").write_text("\n".join(document))
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0 and not re.search(r"Float too large|Overfull .hbox .\d\d", done.stdout), done.stdout[
        -2000:
    ]


def stems(folder, suffix):
    return {it.stem for it in folder.glob(f"*.{suffix}")}


def test_a_sweeps_tables_hold_its_numbers_and_its_latex_compiles(swept, tmp_path):
    result, store = swept
    folder, pair = shutil.copytree(store / "out", tmp_path / "out"), "lambda_adv-discriminator_norm"
    assert stems(folder, "pdf") == stems(folder, "svg") >= {f"pair-{pair}", "sensitivity-lambda_adv-by-domain"}
    assert stems(folder, "csv") == stems(folder, "tex") >= {"effects", f"pair-{pair}", "domains"}
    table, points = pd.read_csv(folder / "sensitivity-lambda_adv.csv"), result["parameters"]["lambda_adv"]["points"]
    assert table["versus_base.low"].tolist() == pytest.approx([it["versus_base"]["low"] for it in points])
    assert f"'{ODD}" in pd.read_csv(folder / "domains.csv")["domain"].tolist()
    assert b"/Type3" not in (folder / "sensitivity-lambda_adv.pdf").read_bytes()
    compiles(folder)


def test_the_trials_file_has_each_domains_score(swept):
    trials = pd.read_parquet(swept[1] / "searches/s/trials.parquet")
    by_domain = trials[[f"dev_accuracy_by_domain/{name}" for name in ("shop", ODD)]]
    assert by_domain.mean(axis=1).tolist() == pytest.approx(trials["score"].tolist())


def test_a_figure_has_a_true_log_axis_each_training_and_a_line_for_each_domain(swept):
    result, store = swept
    view, record, (means, domains) = view_of(result), Record(store / "searches/s"), Figure().subplots(2)
    view.page(record).figures["sensitivity-lambda_adv"](means)
    view.further_figures(record, True)["sensitivity-lambda_adv-by-domain"](domains)
    (dots,) = (line for line in means.lines if line.get_label() == "a training")
    runs = [it for it in result["runs"] if it["varied"] in (None, "lambda_adv")]
    assert sorted(map(tuple, dots.get_xydata())) == sorted(
        (it["params"]["lambda_adv"], 100 * it["score"]) for it in runs
    )
    assert means.get_xscale() == domains.get_xscale() == "log" and len(domains.get_legend_handles_labels()[1]) == 2
    assert not view.further_figures(record, False)


def test_a_figure_shows_no_difference_that_is_only_the_luck_of_other_seeds(store, tmp_path):
    """The base goes on for dropout's sake into luckier repeats, and one value has failed in the unluckiest."""

    def curve(run):
        repeat, gamma = run.place["repeat"], run.params["gamma"]
        noise = 0.01 * (-1) ** repeat * (run.place["varied"] == "dropout") + run.number % 3 / 1e5
        return None if (gamma, repeat) == (1, 1) else [0.6 + 0.01 * repeat - 0.04 * (gamma == 0.5) + noise]

    space = write_space(tmp_path / "s.yaml", {"gamma": {"choices": [0.5, 1]}, "dropout": {"choices": [0.9]}})
    with planned(store, space, "sweep", seeds="auto", max_seeds=12) as plan:
        play(plan, curve)
    result, record = san_search.show("made"), Record(store / "searches/made")
    found, view = result["parameters"]["gamma"], view_of(result)
    assert found["seeds"] < found["points"][1]["repeats"]
    view.page(record).figures["sensitivity-gamma"](axes := Figure().subplots())
    level = 60 + (found["seeds"] + 1) / 2
    assert axes.containers[0].lines[0].get_ydata().tolist() == pytest.approx([level - 4, level, level], abs=0.01)
    assert len(axes.lines[0].get_ydata()) == 3 * found["seeds"] - 1
    assert f"first {found['seeds']} repeats" in view.means("gamma").caption


@pytest.mark.parametrize(
    ("values", "scale"),
    [
        ([1e-5, 1e-3, 0.05, 10], "log"),
        ([16, 32, 64, 128], "log"),
        ([0, 0.01, 1, 10], "symlog"),
        ([0.1, 0.3, 0.5, 0.7, 0.9], "linear"),
        ([-1, 0.01, 100], "linear"),
        ([0], "linear"),
        ([True, False, None, "a"], "linear"),
    ],
)
def test_values_lie_on_the_scale_that_spreads_them_evenly(values, scale):
    place = along(axes := Figure().subplots(), "x", values)
    assert axes.get_xscale() == scale and len(set(map(place, values))) == len(values)


def test_a_searchs_and_a_tables_exports_compile(search, leak_table, tmp_path):
    for name, store in (("found", search.store), ("leak", leak_table.store)):
        done = cli("report", name, "--output", tmp_path / "r.html", "--export", tmp_path / name, "--store", store)
        assert set(map(Path, done.stdout.splitlines()[1:])) == set((tmp_path / name).iterdir())
    assert stems(tmp_path / "found", "tex") >= {"trials", "finalists", "leaderboard", "domains", "classes"}
    assert stems(tmp_path / "found", "svg") >= {"sensitivity-gamma", "cost", "confusions", "reliability"}
    for name in ("found", "leak"):
        compiles(tmp_path / name)


def test_a_long_table_says_what_latex_leaves_out_and_csv_has_all():
    table = Table("Rows.", [["n"], *([-n] for n in range(45))], [{"n": -n} for n in range(45)])
    assert "The other 5 rows are left out." in table.latex() and "$-$39 " in table.latex()
    assert len(table.csv().splitlines()) == 46


def test_an_export_that_cannot_be_made_is_refused(store, tmp_path):
    (tmp_path / "file").write_text("mine")
    with planned(store, kind="sweep") as plan:
        play(plan, lambda run: [0.8], 0)
    for flags, message in (
        (["--by-domain"], "goes with --export"),
        (["--export", tmp_path / "file"], "must name a folder"),
        (["--export", tmp_path / "out"], "no complete training"),
    ):
        done = cli("report", "made", *flags)
        assert done.returncode == 2 and message in done.stderr
    assert (tmp_path / "file").read_text() == "mine" and not (tmp_path / "out").exists()
