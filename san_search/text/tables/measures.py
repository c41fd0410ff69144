"""What a table reads off a finished cell, by the name of the row that it goes into."""

import statistics
from collections.abc import Callable

import numpy as np
from torch import Tensor, nn

from san_search.record.record import Run
from san_search.support.settings import pick
from san_search.text.data.corpus import NONE, Corpus
from san_search.text.data.splits import SplitSettings, split_corpus
from san_search.text.data.terms import chunks
from san_search.text.inference.final_score import score_on_test
from san_search.text.inference.model import Model
from san_search.text.methods.committee import first_member
from san_search.text.methods.rplr import PseudoLabels
from san_search.text.methods.san import SanNetwork
from san_search.text.nn.inputs import Inputs
from san_search.text.reports.comparison import OVER_DOMAINS


def accuracy(model: Model, corpus: Corpus, run: Run) -> dict[str, float]:
    scores = score_on_test(model, corpus)
    if scores["test_accuracy"] is None or pick(SplitSettings, model.settings).target:
        return scores["per_domain"]
    return scores["per_domain"] | {OVER_DOMAINS: scores["test_accuracy"]}


def pseudo_labels(model: Model, corpus: Corpus, run: Run) -> dict[str, float]:
    """Return the accuracy of the labels that RPLR would keep, on test rows if no unlabeled row's truth is known."""
    split = split_corpus(corpus, pick(SplitSettings, model.settings))
    rows = split.unlabeled[corpus.truth[split.unlabeled] != NONE]
    rows = rows if len(rows) else split.test
    if not len(rows):
        return {}
    domains = corpus.codes("domain")[rows]
    taught = PseudoLabels(*teach(model, corpus, rows), domains)
    kept = taught.weights(np.random.default_rng(model.settings["seed"])).numpy() > 0
    right = taught.labels.numpy() == corpus.truth[rows]
    return {corpus.domains[code]: float(right[kept & (domains == code)].mean()) for code in np.unique(domains[kept])}


def parameters(model: Model, corpus: Corpus, run: Run) -> dict[str, float]:
    def count(*modules: nn.Module) -> int:
        return sum(weight.numel() for module in modules for weight in module.parameters())

    one = first_member(model._network)
    part, san = one.get_submodule, isinstance(one, SanNetwork)
    private = count(part("private_encoder"), part("gaussian")) if san else count(part("private.0"))
    return {"shared extractor": count(part("shared")), "private extractor": private, "all": count(model._network)}


def seconds(model: Model, corpus: Corpus, run: Run) -> dict[str, float]:
    """Return an epoch's median time. The first is left out, since it compiles the kernels and is SAN's warm-up."""
    return {"an epoch": statistics.median(epoch["seconds"] for epoch in run.history[1:] or run.history)}


def teach(model: Model, corpus: Corpus, rows: np.ndarray) -> tuple[Tensor, Tensor]:
    """Return the logits and the features that a SAN model gives these rows as a teacher."""
    network = first_member(model._network)
    assert isinstance(network, SanNetwork)
    inputs = (Inputs(model._featurizer.transform(chunk)) for chunk in filter(len, chunks(corpus.content.take(rows))))
    return network.teach(batch for each in inputs for batch in each.large_batches(range(len(each.bags))))


MEASURES: dict[str, Callable[[Model, Corpus, Run], dict[str, float]]] = {
    each.__name__: each for each in (accuracy, pseudo_labels, parameters, seconds)
}
