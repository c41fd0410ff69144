import itertools

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import san_search
from san_search.text.data import near_copies, phrases, sources
from san_search.text.data.sources import load_corpus
from san_search.text.data.splits import SplitSettings, split_corpus
from san_search.text.training.settings import resolve
from san_search.text.training.validation import prepare_for
from tests.helpers import DATA, needs_corpora

TEXTS, COPIES = 100, 4
DISCLAIMER = "This message is private and meant for its addressee alone. If it reached you by mistake, delete it now."


def words(random, count):
    return " ".join("".join(random.choice(list("bcdgklmnpstv"), 4)) for _ in range(count))


def edited(text, random):
    each = text.split()
    each[random.integers(len(each))] = words(random, 1)
    return " ".join(each)


def mistyped(text, random):
    at = random.integers(len(text))
    return text[:at] + random.choice(["", "x"]) + text[at + 1 :]


#: The number of words in a text, and how to make a near-copy of it.
KINDS = {
    "ticket": (2, lambda text, random: f"{text} (ticket {random.integers(10**6)})"),
    "code": (3, lambda text, random: f"INC{random.integers(10**5, 10**6)} {text}"),
    "time": (3, lambda text, random: f"2024-03-{random.integers(30)} 10:{random.integers(60)} {text}"),
    "retweet": (2, lambda text, random: random.choice([text, f"RT @{words(random, 1)}: {text}"])),
    "reply": (2, lambda text, random: f"{'Re: ' * random.integers(3)}{text}{'!' * random.integers(9)}"),
    "address": (2, lambda text, random: f"{text} https://a.example/{words(random, 1)} {words(random, 1)}@b.example"),
    "letter": (2, lambda text, random: f"Hi {words(random, 1)},\n{text}\n\nKind regards,\n{words(random, 6)}"),
    "name": (5, lambda text, random: f"{text} - {words(random, 2)}"),
    "German letter": (5, lambda text, random: f"{text} Viele Grüße, {words(random, 1)}"),
    "footer": (4, lambda text, random: f"{text} {random.choice(['', 'Sent from my phone', DISCLAIMER])}"),
    "tags": (6, lambda text, random: f"{text} #{words(random, 1)} #{words(random, 1)}"),
    "word": (30, edited),
    "cut off": (9, lambda text, random: f"RT @{words(random, 1)}: {text[: random.integers(25, 50)]}… https://t.co/x"),
    "filler": (2, lambda text, random: f"{random.choice(['FYI', 'So', ''])} {text[:-1]} {random.choice(['lol', ''])}"),
}


def copies(kind, seed=0):
    """Return rows whose label follows only from the text that they are a near-copy of."""
    random, (length, change) = np.random.default_rng(seed), KINDS[kind]
    texts = [f"{words(random, length)}." for _ in range(TEXTS)]
    texts = [change(text, random) for text in texts for _ in range(COPIES)]
    return pa.table({"text": texts, "label": np.arange(len(texts)) // COPIES % 2})


def sets_of(texts, labels=None):
    labels = np.arange(len(texts)) % 2 if labels is None else labels
    return load_corpus(pa.table({"text": texts, "label": labels})).near_copy_groups


@pytest.mark.parametrize("kind", KINDS)
def test_near_copies_are_joined_and_other_texts_are_not(kind):
    assert load_corpus(copies(kind)).near_copy_groups.tolist() == np.repeat(np.arange(TEXTS), COPIES).tolist()


@pytest.mark.parametrize(
    "change",
    [mistyped, lambda text, _: f"Achtung {text}", lambda text, _: f"{text} danke"],
    ids=["mistyped", "first word", "last word"],
)
def test_a_short_text_is_joined_with_its_changed_copy(change):
    random = np.random.default_rng(0)
    texts = [words(random, 4) for _ in range(TEXTS)]
    assert sets_of([*texts, *(change(text, random) for text in texts)]).tolist() == [*range(TEXTS)] * 2


def test_each_copy_may_have_a_typing_error_of_its_own():
    assert sets_of(["the parcl came late", "the parcel cmae late", "the parcel camelate"]).tolist() == [0, 0, 0]
    assert sets_of(["Bad recepton here", "Bad eception here", "Badreception here"]).tolist() == [0, 0, 0]


def test_a_real_word_is_neither_a_typing_error_nor_a_tag():
    texts = [f"{verb} my {thing} today" for verb in ("lock", "block", "unlock") for thing in ("card", "app", "phone")]
    texts += ["How do I get my card", "How do I get my card PIN", "I can log in today", "I cant log in today"]
    texts += ["Does it hold vitamin C", "Does it hold vitamin D", "Привет всем RT это я", "Пока друзья RT это я"]
    texts += [f"{start}leave the {thing} open" for start in ("", "never ") for thing in ("door", "window", "gate")]
    assert len(set(sets_of(texts))) == len(texts)


def test_batches_and_the_order_of_the_rows_change_nothing(monkeypatch):
    table = pa.concat_tables([copies("word"), copies("name", seed=1)])
    order = np.random.default_rng(0).permutation(len(table))
    monkeypatch.setattr(phrases, "_BATCH_BYTES", 5_000)
    found = load_corpus(table.take(order)).near_copy_groups
    assert len(set(zip(found, order // COPIES, strict=True))) == len(set(found)) == 2 * TEXTS


def test_the_sets_of_a_large_corpus_come_back_from_the_cache(monkeypatch, tmp_path):
    monkeypatch.setattr(sources, "_MANY_BYTES", 0)
    first = load_corpus(copies("ticket"), cache=tmp_path).fold_groups
    monkeypatch.delattr(near_copies, "near_copy_sets")
    assert load_corpus(copies("ticket"), cache=tmp_path).fold_groups.tolist() == first.tolist()


def test_a_script_without_spaces_is_compared_by_its_signs():
    random = np.random.default_rng(0)
    texts = ["".join(map(chr, random.integers(0x4E00, 0x5E00, length))) for length in (60, 12)]
    assert sets_of([*texts, *(f"{text[:-2]}好的" for text in texts)]).tolist() == [0, 1, 0, 2]


def test_short_texts_that_look_alike_stay_apart():
    texts = [
        f"{opening} {verb} my {thing}?"
        for opening in ("How do I", "Can I", "Why can't I")
        for verb in ("activate", "cancel", "top-up", "top-off")
        for thing in ("card", "new card", "account")
    ]
    texts += ["I like it", "I do not like it", "1 star", "5 star", "12 7 40", "12 7 41", ":-)", ":-(", "@ann", "@bo"]
    assert len(set(sets_of(texts))) == len(texts)


@pytest.mark.parametrize("share", [1, 0.3, 0.03])
def test_a_shared_footer_joins_nothing(share):
    random = np.random.default_rng(0)
    texts = [f"{words(random, 8)}. {DISCLAIMER if row < 300 * share else ''}" for row in range(300)]
    assert len(set(sets_of(texts))) == 300


def test_templates_and_chains_form_no_giant_set_but_keep_their_near_copies():
    random = np.random.default_rng(0)
    assert len(set(sets_of([f"Order {row} was {('late', 'fine')[row % 2]}" for row in range(200)]))) == 200
    story = words(random, 400).split()
    windows = [
        f"{' '.join(story[at : at + 30])} (ticket {2 * at + copy})" for at in range(0, 360, 3) for copy in (0, 1)
    ]
    assert sets_of(windows).tolist() == np.repeat(np.arange(120), 2).tolist()
    parts = [[f"{words(random, 8)}." for _ in range(8)] for _ in range(3)]
    assert np.bincount(sets_of([" ".join(each) for each in itertools.product(*parts)])).max() <= 8


def test_a_class_that_is_one_template_can_still_be_learnt():
    random = np.random.default_rng(0)
    texts = [f"{text} ticket {row}" for text in [words(random, 4) for _ in range(20)] for row in range(10)]
    corpus = load_corpus(pa.table({"text": texts, "label": np.arange(200) // 10}))
    assert len(set(corpus.codes("label")[split_corpus(corpus, SplitSettings()).train])) == 20


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.text(st.sampled_from("ab 1-.,@\n語😀\u0301İ"), max_size=30), min_size=1, max_size=12))
def test_any_texts_get_sets_that_hold_their_exact_copies(texts):
    sets = sets_of(texts * 2)
    assert sets[: len(texts)].tolist() == sets[len(texts) :].tolist()


@pytest.mark.parametrize("method", ["linear", "ridge"])
def test_no_fold_and_no_unlabeled_row_holds_a_near_copy_of_a_held_out_row(method):
    table = copies("ticket")
    unlabeled = np.arange(len(table)) % COPIES == 0
    corpus = load_corpus(table.set_column(1, "label", pa.array(table["label"].to_numpy(), mask=unlabeled)))
    split = split_corpus(corpus, SplitSettings())
    train, dev, test, rest = (set(it // COPIES) for it in (split.train, split.dev, split.test, split.unlabeled))
    assert len(dev) == len(test) == 20 and rest == train and len(train | dev | test) == TEXTS
    data = prepare_for(corpus, resolve(method, "fast", corpus, {}) | {"validation": "cross"})
    for fold in data.folds:
        assert not set(fold.rows[: fold.dev.start] // COPIES) & set(fold.rows[fold.dev] // COPIES)
    if method == "ridge":
        assert len(set(zip(data.groups, data.examples.rows // COPIES, strict=False))) == len(set(data.groups)) == 80


def test_a_task_that_can_only_be_memorised_scores_as_chance_unless_near_copies_are_apart():
    honest, flattered = (
        san_search.train(copies("ticket"), method="linear", settings={"least_texts": 1} | given)
        for given in ({}, {"near_copies": "apart"})
    )
    assert honest["test_accuracy"] < 0.8 and honest["test_repeats"] == 0
    assert flattered["test_accuracy"] > 0.85 and flattered["test_repeats"] > 0.8 * flattered["test_rows"]


def test_inspect_counts_near_copies_apart_from_exact_ones():
    table = copies("ticket")
    table = pa.concat_tables([table, table[:1]])
    found = san_search.inspect(table)
    assert (found["duplicates"], found["near_copies"]) == (1, 300) and not any(found["near_copies_across"].values())
    parts = ["train", "train", "dev", "test"] * TEXTS + ["test"]
    found = san_search.inspect(table.append_column("split", pa.array(parts)))
    assert found["duplicates_across"]["test_in_train"] == 1 and found["split"]["test"] == 101
    assert found["near_copies_across"] == {"dev_in_train": 100, "test_in_train": 100, "test_in_dev": 101}


@needs_corpora
@pytest.mark.parametrize("name", ["suite/intents.csv", "suite/questions.csv", "sentences"])
def test_few_real_short_texts_are_joined(name):
    corpus = load_corpus(DATA / name)
    sizes = np.bincount(corpus.near_copy_groups[np.unique(corpus.copy_groups, return_index=True)[1]])
    assert sizes.max() <= 5 and len(sizes) > 0.98 * sizes.sum()
