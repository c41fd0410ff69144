"""Which settings do nothing, given the other settings and the data. A search has no reason to vary those."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from san_search.text.data.corpus import Corpus
from san_search.text.data.splits import Split
from san_search.text.methods.custom import CustomMethod
from san_search.text.methods.registry import method_class
from san_search.text.methods.ridge import MOST_EXACT_ROWS, MOST_KERNEL_ROWS
from san_search.text.training.settings import rules

DISCRIMINATOR = "gamma discriminator_steps discriminator_norm"
BAGS = "max_features weighting ngrams characters character_weight first_hidden second_hidden input_dropout"


@dataclass(frozen=True)
class RowFacts:
    """As much of the data as decides whether a setting has an effect."""

    #: How many domains have rows to train on, labelled or not.
    domains: int
    #: How many of them have labelled ones.
    labelled_domains: int
    has_unlabeled: bool
    is_text: bool
    #: How many train and dev rows there are.
    labelled: int = 0

    @staticmethod
    def of(corpus: Corpus, split: Split) -> "RowFacts":
        domain = corpus.codes("domain")
        domains = len(np.union1d(domain[split.train], domain[split.unlabeled]))
        labelled = len(split.train) + len(split.dev)
        return RowFacts(
            domains, len(np.unique(domain[split.train])), len(split.unlabeled) > 0, corpus.is_text, labelled
        )


def idle_settings(settings: Mapping[str, Any], facts: RowFacts) -> dict[str, str]:
    """The settings that have no effect, each with a reason that can follow the word "because".

    `settings` may be partial: a setting counts as idle only if it is so whatever the missing ones turn out to be.
    Once `method` is among them, only settings that this method has are returned.
    """
    idle: dict[str, str] = {}
    for names, reason in (*_of_methods(settings, facts), *_of_features(settings, facts)):
        idle = dict.fromkeys(names.split(), reason) | idle
    if "method" not in settings:
        return idle
    known, method = rules(settings["method"]), method_class(settings["method"])
    # A user's method may mean something else by one of our names.
    own = method.SETTINGS if issubclass(method, CustomMethod) else {}
    return {name: reason for name, reason in idle.items() if name in known and name not in own}


def _of_methods(settings: Mapping[str, Any], facts: RowFacts) -> Iterator[tuple[str, str]]:
    method, skipped = settings.get("method"), settings.get("unlabeled_rows") == "skip"
    # ASP-MTL's adversary sees labelled rows alone.
    if (facts.labelled_domains if method == "asp-mtl" or skipped else facts.domains) == 1:
        yield f"lambda_adv {DISCRIMINATOR}", "only one domain has training rows, so there is no adversary"
    if settings.get("lambda_adv") == 0:
        yield DISCRIMINATOR, "lambda_adv is 0, so the discriminator does not change the classifier"
    if skipped or not facts.has_unlabeled:
        reason = "the unlabeled rows are skipped" if facts.has_unlabeled else "there are no unlabeled rows"
        yield "lambda_rplr rplr_start", reason
        # UPS-MTL takes these batches from the text of dev.
        if method not in (None, "ups-mtl"):
            yield "unlabeled_batch_size lambda_global lambda_local", reason
    if not facts.has_unlabeled:
        yield "unlabeled_rows", "there are no unlabeled rows"
    if settings.get("rplr_epochs") == 0:
        yield "lambda_rplr rplr_start unlabeled_batch_size", "rplr_epochs is 0, so there are no pseudo-labels"
    if settings.get("lambda_rplr") == 0:
        yield "rplr_start unlabeled_batch_size", "lambda_rplr is 0, so there are no pseudo-labels"
    if method == "san" and settings.get("linear_share") == 0:
        yield "inverse_penalty linear_start", "linear_share is 0, so there is no linear model"
    if facts.labelled > MOST_KERNEL_ROWS:
        yield "kernel_gamma", f"with over {MOST_KERNEL_ROWS:,} labelled rows, ridge's kernel is linear"
    elif (
        method == "ridge"
        and facts.labelled <= MOST_EXACT_ROWS
        and settings.get("ngrams") == settings.get("characters") == 0
    ):
        yield "pretrained_weight", "ridge scales its kernel, so the weight of its only features cancels"
    if settings.get("classifier_norm") == "none":
        yield "norm_statistics", "classifier_norm is none, so the classifier has no batch norm"
    if settings.get("protocol") in ("multi-domain", "adaptation"):
        yield "transfer_epochs transfer_private", "no domain is left out"


def _of_features(settings: Mapping[str, Any], facts: RowFacts) -> Iterator[tuple[str, str]]:
    encoder = settings.get("encoder") if facts.is_text else "mlp"
    if not facts.is_text:
        yield "ngrams character_weight", "the data holds counts, not text"
    if not facts.is_text or settings.get("pretrained") == "":
        yield "pretrained_weight pretrained_revision pretrained_prompt kernel_gamma", "there is no pretrained encoder"
    if settings.get("characters") == 0:
        yield "character_weight", "no character n-grams are read"
    if facts.is_text and settings.get("ngrams") == 0 and settings.get("characters") == 0:
        yield "max_features weighting", "only the pretrained encoder's embeddings are read"
    if settings.get("tuned_layers"):
        yield f"{BAGS} pretrained_weight pretrained_prompt", "the network reads only the fine-tuned encoder"
    if settings.get("tuned_layers") == 0 or not facts.is_text:
        yield "encoder_learning_rate learning_rate_warmup pretrained_tokens", "no encoder is fine-tuned"
    if encoder in ("mlp", "lstm"):
        yield "kernels", "the encoder is not a CNN"
    if encoder in ("mlp", "cnn"):
        yield "lstm_size max_tokens", "the encoder is not an LSTM"
    if encoder == "mlp":
        yield "embedding_size word_vectors", "the MLP reads no word vectors"
    if encoder in ("cnn", "lstm"):
        yield "first_hidden second_hidden input_dropout ngrams weighting", "the encoder is not the MLP"
