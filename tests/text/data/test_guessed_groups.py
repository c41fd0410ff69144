"""Columns such as the author group the rows without being named."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import san_search
from san_search.text.data.readers import ReadOptions
from san_search.text.data.readers.grouping import is_group_heading
from san_search.text.data.sources import load_corpus
from san_search.text.data.splits import SplitSettings, check_target, check_trainable, split_corpus
from san_search.text.training.validation import choose_validation

ROWS = np.arange(600)
AUTHORS = ROWS % 60


def posts(**columns):
    """Return posts whose label follows from the author alone, who signs each text."""
    texts = [f"note{row} from writer{author}" for row, author in enumerate(AUTHORS)]
    return pd.DataFrame({"text": texts, "label": AUTHORS % 2} | columns)


def is_kept_whole(corpus, groups, **changes):
    split = split_corpus(corpus, SplitSettings(**changes))
    train, dev, test = (set(groups[rows]) for rows in (split.train, split.dev, split.test))
    return bool(dev and test) and not (train & dev or train & test or dev & test)


def test_usual_headings_are_known_and_others_are_not():
    usual = (
        "author|AuthorName|user_id|User|username|reviewerID|conversation id|thread-id|user.screen_name|ConvID|sender"
    )
    usual += "|author_display_name|authorChannelId|from|creator|thread_title|root_thread_id|conversation_sid|email"
    usual += "|user_pseudo_id|twitter_handle|authors|From Address|userIDs|user.id_str|last_edited_by_user"
    others = "id|name|authority|user_rating|user_agent|author_age|user_type|topic|review|source|author_count|from_date"
    others += "|customer_type|customer_review|user_country_id|num_authors|is_author|email_body|session_length"
    assert all(map(is_group_heading, usual.split("|"))) and not any(map(is_group_heading, others.split("|")))


def test_a_task_that_only_the_author_gives_away_scores_as_chance_unless_the_user_says_otherwise():
    table = posts(user_id=AUTHORS, shelf=ROWS // 10)
    result = san_search.train(table, method="linear")
    assert result["test_accuracy"] < 0.8 and any("'user_id' as a group" in note for note in result["notes"])
    assert san_search.train(table, method="linear", group="none")["test_accuracy"] > 0.95
    corpus = load_corpus(table, ReadOptions(group="shelf"))
    assert is_kept_whole(corpus, ROWS // 10) and not is_kept_whole(corpus, AUTHORS)
    assert load_corpus(table, ReadOptions(group="None")).checksum == load_corpus(posts()).checksum
    assert san_search.inspect("demo", group="none")["groups"] is None


def test_the_files_of_a_folder_share_their_groups_and_one_may_lack_the_column(tmp_path):
    posts(Author=AUTHORS)[:300].to_csv(tmp_path / "a.csv", index=False)
    posts(author=AUTHORS)[300:590].to_json(tmp_path / "b.jsonl", orient="records", lines=True)
    posts()[590:].to_csv(tmp_path / "c.csv", index=False)
    assert is_kept_whole(load_corpus(tmp_path), np.where(ROWS < 590, AUTHORS, ROWS))


@pytest.mark.parametrize(
    ("columns", "reason"),
    [
        ({"author": ROWS % 3}, "only 3 groups"),
        ({"author": ROWS}, "no two labelled rows"),
        ({"author": "anonymous"}, "no two labelled rows"),
        ({"author": ROWS % 10, "label": ROWS % 10}, "whole classes"),
        ({"author": ROWS % 7, "domain": ROWS % 7}, "whole domains"),
    ],
)
def test_a_column_that_cannot_give_folds_is_left_out_with_the_reason(columns, reason):
    corpus = load_corpus(posts(**columns))
    assert not corpus.has_groups and any(reason in note for note in corpus.notes)


@pytest.mark.parametrize("authors", [1, 2, 3, 4])
def test_a_domain_with_few_groups_can_be_left_out(authors):
    corpus = load_corpus(posts(author=AUTHORS, domain=np.where(authors > AUTHORS, "few", "many")))
    for seed in range(5):
        settings = {"protocol": "leave-one-out", "target": "few", "split_seed": seed, "dev_seed": seed % 2}
        split = split_corpus(corpus, SplitSettings(**settings))
        check_target(corpus, split, corpus.domains.index("few"))
        divided = set(AUTHORS[split.train]) & set(AUTHORS[np.r_[split.dev, split.test]])
        assert len(split.test) and divided <= set(range(authors if authors < 3 else 0))


def test_an_object_is_known_by_its_id():
    assert is_kept_whole(load_corpus(posts(user=[{"id": row % 60, "followers": row} for row in range(600)])), AUTHORS)


def test_a_column_with_another_role_is_no_group():
    table = posts(author=AUTHORS)
    assert not any(load_corpus(table, ReadOptions(**{role: "author"})).has_groups for role in ("label", "domain"))


@pytest.mark.parametrize("crowd", ["[deleted]", "the robot"])
def test_a_value_that_stands_for_a_crowd_is_no_group(crowd):
    rows = 200 if crowd == "[deleted]" else 360
    corpus = load_corpus(posts(author=np.where(rows > ROWS, crowd, AUTHORS.astype(str))))
    assert len(set(corpus.fold_groups)) == rows + 60


def test_nested_columns_both_count_and_of_crossed_ones_that_which_gives_the_label_away():
    assert is_kept_whole(load_corpus(posts(thread=ROWS % 120, author=AUTHORS)), AUTHORS)
    assert is_kept_whole(load_corpus(posts(thread=AUTHORS // 2, author=AUTHORS)), AUTHORS // 2)
    crossed = load_corpus(posts(thread=ROWS // 25, author=AUTHORS))
    assert is_kept_whole(crossed, AUTHORS) and any("'thread', since with 'author'" in note for note in crossed.notes)


def test_a_text_that_all_authors_share_does_not_chain_them():
    table = posts(author=AUTHORS)
    table.loc[540:, "text"] = "Thanks!"
    assert is_kept_whole(load_corpus(table), np.where(ROWS < 540, AUTHORS, -1))


def test_more_folds_than_groups_still_keep_them_whole():
    assert is_kept_whole(load_corpus(posts(author=ROWS % 7)), ROWS % 7, folds=10, fold=8)


def test_a_given_split_keeps_its_rows_and_a_drawn_dev_part_is_grouped():
    parts = np.select([ROWS < 300, ROWS < 400, ROWS < 500], ["train", "dev", "test"], "")
    labels = pd.array(np.where(ROWS < 500, AUTHORS % 2, None))
    corpus = load_corpus(posts(author=AUTHORS, split=parts, label=labels))
    split = split_corpus(corpus, SplitSettings())
    assert [len(it) for it in (split.train, split.dev, split.test, split.unlabeled)] == [300, 100, 100, 100]
    assert choose_validation(corpus, {}) == "dev"
    corpus = load_corpus(posts(author=AUTHORS, split=np.where(ROWS < 500, "train", "test")))
    split = split_corpus(corpus, SplitSettings())
    assert len(split.test) == 100 and len(split.dev) and not set(AUTHORS[split.dev]) & set(AUTHORS[split.train])


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 8), st.integers(0, 2)), min_size=20, max_size=50), st.integers(0, 4))
def test_a_guessed_column_never_leaves_too_little_to_train_on(rows, fold):
    authors, labels = zip(*rows, *[(0, 0), (1, 1)] * 5, strict=True)
    corpus = load_corpus(
        pd.DataFrame({"text": [f"n{n}" for n in range(len(labels))], "label": labels, "user": authors})
    )
    check_trainable(corpus, split := split_corpus(corpus, SplitSettings(fold)))
    assert len(split.test)
