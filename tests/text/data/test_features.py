import numpy as np
import pyarrow as pa
import pytest
from gensim.models import KeyedVectors
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

from san_search.support.errors import InputError
from san_search.text.data import terms as term_module
from san_search.text.data.examples import prepare
from san_search.text.data.features import Bags, FeatureSettings
from san_search.text.data.featurizer import WORDS, Featurizer
from san_search.text.data.target import Target
from san_search.text.data.terms import bayes_weights, fit_vocabulary, weighted_terms
from san_search.text.data.tokens import tokenize
from tests.helpers import CNN, reviews, setup


def vocabulary_of(content, block):
    return fit_vocabulary(content, np.zeros((0, 2)), block, np.ones(len(content), bool))


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("Don’t BUY it, it's ｂａｄ!", "do n't buy it , it 's bad !"),
        ("do n't `` buy ''", 'do n\'t " buy "'),
        ("很好用ok", "很 好 用 ok"),
        ("Très\u00a0bien\nकिताब", "très bien किताब"),
        ("", ""),
    ],
)
def test_tokens(text, tokens):
    assert tokenize(pa.array([text], pa.large_string()))[0].to_pylist() == tokens.split()


@pytest.mark.parametrize("weighting", ["counts", "tfidf"])
def test_features_equal_scikit_learns_however_the_rows_are_chunked(weighting, monkeypatch):
    monkeypatch.setattr(term_module, "CHUNK", 500)
    content, settings = reviews().select(["text"]), FeatureSettings(max_features=60, least_texts=1, weighting=weighting)
    vocabulary = vocabulary_of(content, settings)
    bags, texts = Featurizer(settings, {WORDS: vocabulary}).transform(content), content["text"].to_pylist()
    counts = CountVectorizer(ngram_range=(1, 2), vocabulary=vocabulary["term"].to_pylist()).fit_transform(texts)
    in_rows = CountVectorizer(ngram_range=(1, 2), binary=True).fit_transform(texts).sum(0).A1
    assert (counts > 0).sum(0).A1.tolist() == sorted(in_rows, reverse=True)[:60]
    expected = TfidfTransformer().fit_transform(counts.log1p()) if weighting == "tfidf" else counts
    ours = sparse.csr_array((bags.values, bags.ids, bags.offsets), shape=counts.shape)
    np.testing.assert_allclose(ours.toarray(), expected.toarray(), atol=1e-6)


@pytest.mark.parametrize("chunk", [10, 1000])
def test_only_distinct_rows_count_towards_a_terms_least_texts(monkeypatch, chunk):
    monkeypatch.setattr(term_module, "CHUNK", chunk)
    content = pa.table({"text": ["a b c c c", "a b d", "a b d", "a e", "d f"]})
    vocabulary = fit_vocabulary(content, np.zeros((0, 2)), FeatureSettings(), np.array([1, 1, 0, 1, 1], bool))
    assert vocabulary["term"].to_pylist() == ["a"]


def test_bayes_weights_follow_how_a_term_leans_whatever_the_classes_sizes():
    # Three rows of one class and one of another. All have term 0, each class has a term of its own, and none has 3.
    rows = Bags(np.array([0, 2, 4, 6, 8]), np.array([0, 1, 0, 1, 0, 1, 0, 2]), np.ones(8))
    leaning = np.log((4 + 2) / 2)
    assert bayes_weights(rows, Target((0, 1, 2)).marks(np.array([0, 0, 0, 2])), 4) - 0.2 == pytest.approx(
        [0, leaning, leaning, 0]
    )


def test_the_cache_goes_by_content_and_mends_a_file_that_is_cut_short(tmp_path):
    corpus, settings, fresh = setup()
    prepare(corpus, settings, tmp_path)
    files = {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()}
    prepare(setup()[0], settings | {"gamma": 0.5}, tmp_path)
    assert files == {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()}
    for path in files:
        path.write_bytes(path.read_bytes()[:50])
    assert np.array_equal(prepare(corpus, settings, tmp_path).bags.values, fresh.bags.values)
    prepare(setup(reviews(seed=1))[0], settings, tmp_path)
    assert len(list(tmp_path.iterdir())) == 2 * len(files)


def test_the_cache_stays_within_its_size(tmp_path, monkeypatch):
    monkeypatch.setattr("san_search.text.data.cache.MOST_BYTES", 50_000)
    corpus, settings, _ = setup()
    for count in range(100, 110):
        prepare(corpus, settings | {"max_features": count}, tmp_path)
    assert 25_000 < sum(path.stat().st_size for path in tmp_path.iterdir()) <= 50_000


@pytest.mark.parametrize("form", ["glove.txt", "word2vec.txt", "word2vec.txt.gz", "word2vec.bin"])
def test_word_vectors_come_from_a_file(tmp_path, form):
    vectors, path = KeyedVectors(6), str(tmp_path / form)
    vectors.add_vectors(["Fine", "other"], np.arange(12.0).reshape(2, 6))
    vectors.save_word2vec_format(path, binary=form.endswith("bin"), write_header="glove" not in form)
    examples = setup(**CNN, word_vectors=path)[2]
    assert examples.word_vectors[examples.featurizer.vocabulary["term"].to_pylist().index("fine")].tolist() == [
        *range(6)
    ]
    with pytest.raises(InputError, match="set embedding_size=6"):
        setup(**CNN | {"embedding_size": 7}, word_vectors=path)


def test_character_ngrams_equal_scikit_learns_in_any_script(monkeypatch):
    monkeypatch.setattr(term_module, "CHUNK", 20)
    texts = ["Très  bien, très BIEN", "", "很好用 ok🙂", "किताब a", "   ", "banana bandana"]
    content, block = pa.table({"text": texts}), FeatureSettings(least_texts=1, ngrams=0, characters=4)
    vocabulary = vocabulary_of(content, block)
    theirs = CountVectorizer(analyzer="char_wb", ngram_range=(2, 4))
    expected = theirs.fit_transform(texts).toarray()
    terms = vocabulary["term"].to_pylist()
    assert sorted(terms) == sorted(theirs.vocabulary_)
    ours = weighted_terms(content, vocabulary, block).matrix(len(terms)).toarray()
    assert np.array_equal(ours, expected[:, [theirs.vocabulary_[term] for term in terms]])


def test_each_block_has_its_own_length_and_words_may_be_off():
    examples = setup(weighting="tfidf", characters=4, character_weight=3)[2]
    rows, words = examples.bags.matrix(examples.featurizer.width).toarray(), len(examples.featurizer.vocabulary)
    np.testing.assert_allclose(np.linalg.norm(rows[:, :words], axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(np.linalg.norm(rows[:, words:], axis=1), 3, atol=1e-5)
    alone = setup(weighting="tfidf", characters=4, character_weight=3, ngrams=0)[2]
    assert np.array_equal(alone.bags.matrix(alone.featurizer.width).toarray(), rows[:, words:])


def test_cosine_weighting_scales_a_text_alike_whether_or_not_its_own_terms_are_known():
    block, texts = FeatureSettings(least_texts=1, ngrams=1, weighting="cosine"), ["good one", "good two", "bad three"]
    vocabulary = vocabulary_of(pa.table({"text": texts}), block)
    rows = weighted_terms(pa.table({"text": ["good one", "good new", "new"]}), vocabulary, block).matrix(5).toarray()
    assert vocabulary["term"][0].as_py() == "good" and rows[0, 0] == pytest.approx(rows[1, 0]) and not rows[2].any()


@pytest.mark.parametrize(("changes", "message"), [({"characters": 1}, "2 to 8"), (CNN | {"characters": 3}, "mlp")])
def test_character_ngrams_that_cannot_be_read_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        setup(**changes)
