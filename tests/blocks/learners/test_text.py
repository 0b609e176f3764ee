"""Learners use the words, word pairs and character n-grams of free text."""

import numpy as np
import polars as pl
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from thinkgraph import blocks
from thinkgraph.blocks import BlockError, Table, evaluate, logistic_regression, tfidf, train
from thinkgraph.blocks.transforms.matrix import fit_matrix_encoder
from thinkgraph.blocks.transforms.ngrams import fit_ngram_vocabulary, is_prose


def build_reviews(seed, suffix="", row_count=240):
    """Only word order tells the class: every review has "not", and one of two adjectives."""
    random = np.random.default_rng(seed)
    is_negated, is_praise = random.random((2, row_count)) < 0.5
    reviews = []
    for negated, praise in zip(is_negated, is_praise, strict=True):
        adjective = ("excellent" if praise else "horrible") + suffix
        filler = " ".join(f"w{index}" for index in random.integers(40, size=4))
        reviews.append(f"{filler} not {adjective}" if negated else f"{adjective} {filler} not")
    return pl.DataFrame({"review": reviews, "praise": is_praise, "liked": is_praise != is_negated})


@pytest.mark.parametrize(
    "learner",
    [
        logistic_regression(),
        blocks.gradient_boosting(),
        blocks.random_forest(20),
        blocks.neural_network([8], learning_rate=0.05, epochs=10),
    ],
    ids=lambda learner: learner.name,
)
def test_a_learner_uses_word_order_without_a_tfidf_block(learner, monkeypatch, tmp_path):
    for name in ("trees.MAX_WORDS", "dense.MAX_WORDS_FOR_NETWORKS", "boosting.MAX_WORDS_FOR_TREES"):
        monkeypatch.setattr(f"thinkgraph.blocks.learners.{name}", 60)
    model = train(Table(build_reviews(0)), learner, "liked", ignore=["praise"])
    assert any('"review" is read as text' in note for note in model.notes)
    model = blocks.load_model(blocks.save_model(model, tmp_path / "a.model"))
    assert evaluate(model, Table(build_reviews(1))).metrics["auc"] > 0.85


def test_tfidf_recognizes_misspelled_words_unless_max_words_is_set():
    def score_on_misspellings(**params):
        table = tfidf(Table(build_reviews(0).drop("liked")), **params)
        model = train(table, logistic_regression(), "praise")
        return evaluate(model, Table(build_reviews(1, suffix="t"))).metrics["accuracy"]

    assert score_on_misspellings() > 0.95
    assert score_on_misspellings(max_words=200) < 0.7


def test_weights_equal_those_of_scikit_learn():
    texts = build_reviews(0, row_count=50)["review"]
    vocabulary = fit_ngram_vocabulary(texts, norm=1)
    analyzers = [("word", (1, 2), vocabulary.words), ("char_wb", (2, 4), vocabulary.characters)]
    expected = [
        TfidfVectorizer(analyzer=analyzer, ngram_range=sizes, vocabulary=terms, sublinear_tf=True)
        .fit_transform(texts)
        .toarray()
        for analyzer, sizes, terms in analyzers
    ]
    actual = vocabulary.compute_weights(texts).toarray()
    np.testing.assert_allclose(actual, np.hstack(expected), atol=1e-6)


@pytest.mark.parametrize("texts", [[None], ["", None], ["…", "qqq"], []])
def test_rows_without_known_terms_get_zeros(texts):
    vocabulary = fit_ngram_vocabulary(build_reviews(0)["review"], norm=1)
    weights = vocabulary.compute_weights(pl.Series(texts, dtype=pl.String))
    assert (weights.shape, weights.nnz) == ((len(texts), len(vocabulary.idf)), 0)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It broke after two days", True),
        ("这个产品质量很好我非常喜欢", True),
        ("Braund, Mr. Owen Harris", False),
        ("550e8400-e29b-41d4-a716-446655440000", False),
        ("https://example.org/a/b/c/d?e=f", False),
    ],
)
def test_sentences_are_text_and_identifiers_are_not(text, expected):
    assert is_prose(pl.Series([text, None])) == expected


def test_onnx_export_names_the_text_column(tmp_path):
    pytest.importorskip("onnx")
    model = train(tfidf(Table(build_reviews(0))), logistic_regression(), "liked")
    with pytest.raises(BlockError, match=r'"review".*ignore'):
        blocks.save_onnx(model, tmp_path / "a.onnx")


@pytest.mark.parametrize("style", ["scaled", "filled", "native"])
def test_a_few_rows_are_encoded_as_many_are(style):
    columns = {
        "x": [0.1, None, np.inf, 7],
        "n": [1, 2, None, 2**40],
        "b": [True, None, False, True],
    }
    frame = pl.DataFrame(columns | {"level": ["a", "b", None, "a"]})
    frame = frame.with_columns(day=pl.Series([-40, 18_003, None, 19_500]).cast(pl.Date))
    encoder = fit_matrix_encoder(frame, style=style)
    new = frame.with_columns(level=pl.Series(["b", "unseen", None, "a"], dtype=pl.Categorical))
    np.testing.assert_array_equal(encoder.encode(new), encoder.encode(pl.concat([new] * 10))[:4])
