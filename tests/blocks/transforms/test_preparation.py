from datetime import date

import numpy as np
import polars as pl
import pytest
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import f_classif, f_regression
from sklearn.preprocessing import StandardScaler

from tests.blocks.listener import record_context
from tests.blocks.models.synthetic_data import build_customer_table, build_noise_table
from thinkgraph.blocks import BlockError, Table
from thinkgraph.blocks.catalog import preparation as blocks
from thinkgraph.blocks.transforms.matrix import fit_matrix_encoder

INCOMPLETE = pl.DataFrame(
    {
        "whole": [1, 1, None, 7, 11],
        "real": [1.0, float("nan"), None, float("inf"), 2.0],
        "word": pl.Series(["b", "a", None, "b", "c"], dtype=pl.Categorical),
        "flag": [False, None, False, True, None],
        "day": [date(2024, 1, 1), date(2024, 1, 3), None, date(2024, 1, 9), None],
        "blank": pl.Series([None] * 5, dtype=pl.Float64),
    }
)


@pytest.mark.parametrize(
    ("method", "whole", "real"),
    [("median", 4, 1.5), ("mean", 5, 1.5), ("most_frequent", 1, 1.0), ("zero", 0, 0.0)],
)
def test_impute_fills_every_kind_and_keeps_it(method, whole, real):
    filled = blocks.impute(Table(INCOMPLETE), method=method).frame
    assert filled.row(2)[:5] == (whole, real, "b", False, date(2024, 1, 3))
    assert filled["real"].is_finite().all()
    assert filled.schema == INCOMPLETE.schema


def test_scale_ignores_missing_values_and_handles_a_constant():
    table = Table(INCOMPLETE.with_columns(same=pl.lit(0.1)))
    scaled = blocks.scale(table).frame
    assert (scaled["whole"].mean(), scaled["whole"].std(ddof=0)) == pytest.approx((0, 1))
    assert scaled["same"].to_list() == [0] * 5
    min_max = blocks.scale(table, method="min_max").frame["whole"].to_list()
    assert min_max == pytest.approx([0, 0, None, 0.6, 1])


def test_a_wrong_column_is_named():
    with pytest.raises(BlockError, match=r'no column "Whole".*Did you mean "whole"'):
        blocks.scale(Table(INCOMPLETE), ["Whole"])
    with pytest.raises(BlockError, match='"word" holds no numbers'):
        blocks.scale(Table(INCOMPLETE), ["word"])


def test_encode_makes_indicators_or_sorted_indices():
    table = Table(INCOMPLETE.select("word", "whole"))
    assert blocks.encode(table).frame.drop("whole").to_dict(as_series=False) == {
        "word=a": [0, 1, 0, 0, 0],
        "word=b": [1, 0, 0, 1, 0],
        "word=c": [0, 0, 0, 0, 1],
    }
    indices = blocks.encode(table, ["word", "whole"], "ordinal").frame
    assert indices.rows() == [(1, 0), (0, 0), (None, None), (1, 1), (2, 2)]


def test_an_identifier_is_not_encoded_into_thousands_of_columns():
    table = build_customer_table(rows=3000)
    with record_context() as listener:
        assert blocks.encode(table).frame.width < 20
        assert len(fit_matrix_encoder(table.frame).get_feature_sources()) < 20
    assert listener.notes.count('identifiers or free text: "name"') == 2
    assert blocks.encode(table, ["name"]).frame.width == table.frame.width - 1 + 50


@pytest.mark.parametrize("name", ["id", "PassengerId", "customer_id", "Row ID", "rowid"])
def test_a_row_number_is_not_learned_from(name):
    frame = pl.DataFrame({name: range(50), "paid": range(50), "shop_id": [1, 2] * 25})
    assert fit_matrix_encoder(frame).columns == ["paid", "shop_id"]


def test_no_row_is_target_encoded_with_its_own_target():
    frame = build_noise_table(columns=1).frame
    flipped = frame.with_columns(frame["y"].scatter(0, 1 - frame["y"][0]))
    first, second = (blocks.target_encode(Table(f), "y").frame["c0"] for f in (frame, flipped))
    assert first[0] == second[0]
    assert not first.equals(second)


def test_target_encoding_follows_each_class():
    encoded = blocks.target_encode(build_customer_table("tier", 2000), "tier").frame
    odd = build_customer_table("tier", 2000).frame["plan"].is_in(["b", "d", "f"])
    assert encoded["plan→top"].filter(odd).min() > encoded["plan→top"].filter(~odd).max()


@pytest.mark.parametrize(("regression", "test"), [(False, f_classif), (True, f_regression)])
def test_selection_agrees_with_scikit_learn(regression, test):
    frame = build_noise_table(regression=regression).frame.select("^x.*$", "y")
    best = np.sort(np.argsort(-test(frame.drop("y").to_numpy(), frame["y"].to_numpy())[0])[:7])
    kept = blocks.select_features(Table(frame), "y", 7).frame.columns
    assert kept == [*(f"x{n}" for n in best), "y"]


def test_pca_agrees_with_scikit_learn():
    frame = build_noise_table(columns=6).frame.select("^x.*$")
    expected = PCA(2).fit_transform(StandardScaler().fit_transform(frame.to_numpy()))
    np.testing.assert_allclose(blocks.pca(Table(frame)).frame.to_numpy(), expected, atol=1e-9)


def test_tfidf_agrees_with_scikit_learn():
    texts = ["The café, the CAT", "a dog and the cat", None, "dog eats café", "?"]
    vectoriser = TfidfVectorizer(min_df=2)
    expected = vectoriser.fit_transform([text or "" for text in texts]).toarray()
    weights = blocks.tfidf(Table(pl.DataFrame({"t": texts}))).frame
    names = [f"t:{word}" for word in vectoriser.get_feature_names_out()]
    np.testing.assert_allclose(weights.select(names).to_numpy(), expected, atol=1e-6)


@pytest.mark.parametrize("step", [blocks.impute, blocks.scale, blocks.encode, blocks.tfidf])
def test_a_table_with_no_rows_stays_empty(step):
    assert step(Table(build_customer_table().frame.clear())).frame.height == 0
