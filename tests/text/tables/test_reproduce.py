import csv
import io
from pathlib import Path
from types import SimpleNamespace

import mlflow
import numpy as np
import pyarrow as pa
import pytest
from scipy import stats

import san_search
from san_search.record.record import Record
from san_search.record.store import Store
from san_search.search.lifecycle import opened
from san_search.support.progress import Progress
from san_search.support.settings import pick
from san_search.text.data.readers import ReadOptions
from san_search.text.data.sources import load_corpus
from san_search.text.data.splits import SplitSettings, split_corpus
from san_search.text.methods.rplr import PseudoLabels
from san_search.text.reports import layouts
from san_search.text.tables.catalogue import TABLES, published
from san_search.text.tables.measures import MEASURES, teach
from san_search.text.tables.reproduce import TableRequest
from san_search.text.training.settings import rules
from tests.helpers import CALM, TINY, clear, reviews, trained, untimed
from tests.playing import train_here

NAME = "=R&D_1 | <b>"


def test_a_table_runs_extends_and_leaks_only_where_it_says_so(leak_table, monkeypatch, tmp_path):
    asked, result, store, table = leak_table.asked, leak_table.result, leak_table.store, leak_table.asked["data"]
    monkeypatch.setenv("SAN_SEARCH_STORE", str(store))
    assert san_search.reproduce("teacher-leak", **asked | {"name": "new"}, estimate=True)["trainings"] == 10
    assert [each["name"] for each in san_search.show()["searches"]] == ["leak"]
    honest, leaky = result["columns"]
    record = Record(store / "searches/leak")
    alone = untimed(trained(table, fold=1, seed=1).history)
    assert untimed(record.runs["cell"][2].history) == alone
    assert untimed(record.runs["cell"][3].history)[:2] == alone[:2] and untimed(record.runs["cell"][3].history) != alone
    scores = [run["measured"]["shop"] for run in result["runs"] if run["column"] == honest["name"]]
    margin = stats.t.isf(0.025, 1) * np.std(scores, ddof=1) * np.sqrt(1 / 2 + 1 / 3)
    assert honest["ours"]["shop"]["high"] == pytest.approx(np.mean(scores) + margin) and "LEAK" in leaky["name"]
    assert result["rows"][-3:] == ["mean", "fold 0", "fold 1"] and san_search.show("leak") == result
    assert [path.name for path in record.folder.glob("*/cell-*")] == ["cell-0"]

    failed = result | {"runs": [*result["runs"], {"state": "FAIL", "reason": "NaN"}], "seeds": 3}
    assert all(words in layouts.markdown(failed) for words in ("1 of 5 trainings failed", "n=2", "dropout=0.4"))
    assert "n=" not in layouts.markdown(result).partition("\n\n")[0]
    model, corpus = san_search.load(record.model("cell-0")), load_corpus(table)
    measured = {name: measure(model, corpus, record.runs["cell"][0]) for name, measure in MEASURES.items()}
    assert measured["parameters"]["all"] == trained(table).parameters and measured["seconds"]["an epoch"] > 0
    assert measured["pseudo_labels"].keys() == {"shop", NAME}
    easy = clear(labelled=150)
    taught = san_search.load(san_search.train(easy, settings=TINY | CALM, store=tmp_path)["model"])
    assert min(MEASURES["pseudo_labels"](taught, load_corpus(easy), None).values()) >= 0.7

    assert r"=R\&D_1 \| \<b\>" in layouts.markdown(result) and r"=R\&D\_1 \textbar{}" in layouts.latex(result)
    assert f"'{NAME}" in {line["row"] for line in csv.DictReader(io.StringIO(layouts.csv(result)))}
    assert "&lt;b&gt;" in (page := Path(result["report"]).read_text()) and "not a valid result" in page

    assert san_search.reproduce("teacher-leak", **asked, seeds=3, estimate=True)["trainings"] == 2
    with pytest.raises(san_search.InputError, match="give another --name"):
        san_search.reproduce("ablation", **asked)


@pytest.mark.ray
@pytest.mark.mlflow
def test_a_table_trains_on_ray_as_it_does_here_and_is_copied_to_mlflow(leak_table, store):
    result = san_search.reproduce("teacher-leak", **leak_table.asked | {"store": store}, seeds=2)
    assert [run["measured"] for run in result["runs"]] == [run["measured"] for run in leak_table.result["runs"]]
    scores = [run["measured"]["shop"] for run in result["runs"] if run["column"] == "honest teachers"]
    client = mlflow.MlflowClient(f"sqlite:///{store}/mlflow.db")
    assert client.get_run(result["mlflow_run"]).data.metrics["accuracy/honest teachers/shop"] == np.mean(scores)


def expected_figures(record, run, measure):
    """Work out a cell's figures from its saved model and the labels of the data."""
    model, corpus = san_search.load(record.model(run.key)), load_corpus(reviews())
    if measure == "seconds":
        return {"an epoch": np.median([epoch["seconds"] for epoch in run.history[1:]])}
    if measure == "parameters":
        return {"all": sum(weight.numel() for weight in model._network.parameters())}
    rows = split_corpus(corpus, pick(SplitSettings, model.settings)).test
    test, kept = corpus.table.take(rows).to_pydict(), np.ones(len(rows), bool)
    domains = np.array([corpus.domains[code] for code in corpus.codes("domain")[rows]])
    if measure == "accuracy":
        answers = np.array(model.predict(test["text"], domains))
    else:
        taught = PseudoLabels(*teach(model, corpus, rows), corpus.codes("domain")[rows])
        answers = np.array(corpus.labels)[taught.labels.numpy()]
        kept = taught.weights(np.random.default_rng(model.settings["seed"])).numpy() > 0
    right = answers == np.array(corpus.labels)[corpus.codes("label")[rows]]
    wanted = {run.place["target"]} if run.place["target"] else set(domains[kept])
    return {domain: right[kept & (domains == domain)].mean() for domain in wanted}


@pytest.mark.parametrize("name", TABLES)
def test_every_table_reports_the_figures_of_its_own_models_and_has_published_ones(name, store, monkeypatch):
    keep_models = SimpleNamespace(rmtree=lambda *_, **__: None)
    monkeypatch.setattr("san_search.text.tables.plan.shutil", keep_models)
    design = TABLES[name]
    assert {column.name for column in design.columns} <= set(published(design, design.data))
    known = {key for column in design.columns for key in rules(column.method)}
    small = TINY | {"epochs": 1, "transfer_epochs": 1, "embedding_size": 4, "lstm_size": 4, "kernels": 2}
    request = TableRequest(
        store=Store(store), name="toy", table=name, design=design, data=reviews(), options=ReadOptions(), preset="fast",
        given={key: value for key, value in small.items() if key in known}, methods=None, targets=None, seeds=1,
    )  # fmt: skip
    with opened(request, Progress(False, "")) as plan:
        train_here(plan)
    result = san_search.show("toy")
    ran = [column for column in result["columns"] if not column["cited"]]
    assert [column["name"] for column in ran] == [column.name for column in design.columns]
    for column, shown in zip(design.columns, ran, strict=True):
        expected = {}
        for run in (run for run in plan.record if run.place["column"] == column.name):
            own = {"method": column.method, "protocol": design.protocol, **column.settings}
            assert own.items() <= plan.record.settings_of(run).items()
            expected |= expected_figures(plan.record, run, design.measure)
        assert {row: shown["ours"][row]["mean"] for row in expected} == pytest.approx(expected)
        assert expected and all(it["mean"] > 0 for it in shown["ours"].values())
    assert design.columns[0].name in Path(san_search.report("toy")["report"]).read_text()
    estimate = san_search.reproduce(name, data=reviews(), preset="fast", settings=request.given, estimate=True)
    assert estimate["trainings"] >= len(design.columns) and estimate["cpu_seconds"] > 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"methods": ["sam"]}, "unknown method"),
        ({"targets": ["shop"]}, "--targets is for"),
        ({"settings": {"fold": 7}}, "below 5"),
        ({"settings": {"gama": 1}}, "gamma"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(san_search.InputError, match=message):
        san_search.reproduce("amazon", data=reviews(), **arguments)


def test_rows_that_cannot_fill_a_table_are_refused_before_it_starts():
    with pytest.raises(san_search.InputError, match="needs unlabeled rows"):
        san_search.reproduce("teacher-leak", data=reviews(unlabeled=0))
    rare = pa.concat_tables([reviews(), reviews(("rare",), labelled=1, unlabeled=1, seed=1)])
    with pytest.raises(san_search.InputError, match="to leave out 'rare'"):
        san_search.reproduce("leave-one-out", data=rare)
