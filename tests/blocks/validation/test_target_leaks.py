"""The target decides neither the test rows nor the features."""

import numpy as np
import polars as pl
import pytest

from tests.blocks.validation.structured_data import generate_noise, generate_signal, repeat_rows
from thinkgraph.blocks import BlockError, Table
from thinkgraph.blocks.catalog.columns import choose_columns, formula
from thinkgraph.blocks.catalog.learners import baseline, decision_tree, ridge
from thinkgraph.blocks.catalog.preparation import encode, pca, scale, select_features
from thinkgraph.blocks.catalog.reshaping import group_rows, join, pivot, stack
from thinkgraph.blocks.catalog.rows import filter_rows, remove_duplicates, sample_rows, sort_rows
from thinkgraph.blocks.catalog.scoring import cross_validate, evaluate, split, train


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def imbalanced(rng):
    """1,000 rows with a key, 100 of which are "yes"."""
    labels = rng.permutation(np.repeat(["no", "yes"], [900, 100]))
    return Table(
        generate_noise(rng, 1000).with_columns(y=labels, key=pl.format("r{}", pl.int_range(1000)))
    )


@pytest.fixture
def amounts(rng):
    return Table(generate_noise(rng, 1000).with_columns(y=rng.normal(size=1000)))


def undersample(table):
    negatives = sample_rows(filter_rows(table, "y = 'no'"), 100)
    return stack([filter_rows(table, "y = 'yes'"), negatives])


def list_inputs(table, target="y", **params):
    return set(train(table, baseline(), target, **params).inputs)


def test_undersampling_applies_to_training_folds_only(imbalanced):
    table = encode(undersample(imbalanced))
    scores = cross_validate(table, baseline(), "y")
    assert np.bincount(scores.y).tolist() == [900, 100]
    assert scores.outputs[:, 1].mean() == pytest.approx(0.5, abs=0.05)
    assert train(table, baseline(), "y").summary()["rows"] == 200


def test_oversampled_copies_are_trained_on_but_tested_once(imbalanced):
    positives = filter_rows(imbalanced, "y = 'yes'")
    scores = cross_validate(
        stack([imbalanced, *[positives] * 8]), decision_tree(min_leaf_rows=1), "y"
    )
    assert np.bincount(scores.y).tolist() == [900, 100]
    assert scores.metrics["auc"] < 0.6


def test_a_split_after_undersampling_tests_on_the_original_class_shares(imbalanced):
    training, test = split(undersample(imbalanced), 0.5)
    scores = evaluate(train(training, baseline(), "y"), test)
    assert len(scores.y) == pytest.approx(500, abs=50)
    assert scores.y.mean() == pytest.approx(0.1, abs=0.03)


@pytest.mark.parametrize(("sort_column", "expected_count"), [("y", 1000), ("x0", 200)])
def test_keeping_the_highest_target_of_each_key_applies_to_training_rows_only(
    amounts, sort_column, expected_count
):
    keyed = Table(amounts.frame.with_columns(key=pl.int_range(1000) % 200))
    table = remove_duplicates(sort_rows(keyed, [sort_column], descending=True), ["key"])
    assert len(cross_validate(table, baseline(), "y").y) == expected_count
    assert train(table, baseline(), "y").summary()["rows"] == 200


def test_removing_exact_duplicates_after_a_sort_by_the_target_selects_nothing(amounts, notes):
    table = remove_duplicates(sort_rows(Table(pl.concat([amounts.frame] * 2)), ["y"]))
    assert len(cross_validate(table, baseline(), "y").y) == 1000
    assert not any("training rows only" in text for text in notes)


def test_an_aggregate_by_a_column_that_a_refit_may_drop_is_refused(rng):
    table = Table(generate_noise(rng, 60, 30, decimals=0))
    selected = select_features(table, "y", 4)
    first, *_, last = (name for name in selected.kinds if name != "y")
    table = formula(selected, f"avg({first}) over (partition by {last})", "mean")
    with pytest.raises(BlockError, match=r"select_features|steps that learn"):
        cross_validate(table, baseline(), "y", folds=10)


def test_trimmed_rows_are_scored_but_other_conditions_still_hold(amounts, notes):
    expected = amounts.frame.filter(pl.col("x0") > 0, pl.col("x1") < 1)["y"].sort().to_list()
    trimmed = filter_rows(filter_rows(scale(amounts, ["y"]), "abs(y) < 1 and x0 > 0"), "x1 < 1")
    assert sorted(cross_validate(trimmed, ridge(), "y").y) == expected
    assert any("applies to training rows only" in text for text in notes)


def test_trimming_survives_a_join_and_applies_to_a_test_table(amounts):
    table = formula(amounts, "x0 > 0", "side")
    lookup = Table(pl.DataFrame({"side": [True, False], "z": [1.5, 2.5]}))
    assert len(cross_validate(join(filter_rows(table, "y < 1"), lookup), ridge(), "y").y) == 1000
    training, test = split(amounts)
    assert len(evaluate(train(training, ridge(), "y"), filter_rows(test, "y < 1")).y) == 200


def test_rows_restored_to_a_split_by_time_are_late_ones(amounts):
    table = Table(amounts.frame.with_columns(t=np.arange(1000), y=pl.col("y") + np.arange(1000)))
    training, test = split(filter_rows(table, "floor(y) % 2 = 0"), time="t")
    scores = evaluate(train(training, ridge(), "y"), test)
    assert len(scores.y) == pytest.approx(200, abs=40)
    assert scores.y.min() > training.frame["t"].max() - 5


def test_dropping_a_class_a_placeholder_or_missing_targets_defines_the_problem(amounts):
    graded = Table(
        amounts.frame.with_columns(
            y=np.array(list("abc"))[np.digitize(amounts.frame["y"], [-1, 1])]
        )
    )
    placeholder = Table(amounts.frame.with_columns(amounts.frame["y"].scatter(range(50), -999)))
    missing = Table(amounts.frame.with_columns(amounts.frame["y"].scatter(range(50), None)))
    for table, target in [
        (filter_rows(graded, "y != 'b'"), "y"),
        (formula(filter_rows(graded, "y != 'b'"), "y = 'c'", "is_high"), "is_high"),
        (filter_rows(placeholder, "y > -999"), "y"),
        (filter_rows(missing, "y is not null"), "y"),
    ]:
        assert len(cross_validate(table, baseline(), target).y) == table.frame.height < 1000


def test_columns_joined_from_rows_that_the_target_selected_are_left_out(imbalanced, notes):
    positives = filter_rows(imbalanced, "y = 'yes'")
    for right in (group_rows(positives, ["key"], ["x0"]), choose_columns(positives, ["key", "x0"])):
        joined = join(imbalanced, right, ["key"])
        assert list_inputs(pca(joined)) == list_inputs(imbalanced)
    assert any('joined from rows that were filtered by the target "y"' in text for text in notes)
    inner = join(imbalanced, choose_columns(undersample(imbalanced), ["key"]), how="inner")
    assert len(cross_validate(inner, baseline(), "y").y) == 1000


def test_group_sizes_after_oversampling_are_left_out(imbalanced):
    oversampled = stack([imbalanced, filter_rows(imbalanced, "y = 'yes'")])
    assert "rows" not in list_inputs(join(oversampled, group_rows(oversampled, ["key"]), ["key"]))


def test_a_filter_that_both_sides_of_a_join_share_leaks_nothing(amounts):
    kept = filter_rows(formula(amounts, "round(x0)", "level"), "y < 2")
    assert "x1_mean" in list_inputs(join(kept, group_rows(kept, ["level"], ["x1"]), ["level"]))


def test_a_column_that_tells_which_filter_a_row_passed_is_refused(imbalanced):
    parts = [
        formula(filter_rows(imbalanced, f"y = '{label}'"), value, "flag")
        for label, value in (("no", "0"), ("yes", "1"))
    ]
    with pytest.raises(BlockError, match='"flag" is computed from the target'):
        train(stack(parts), baseline(), "y")


def test_the_sources_of_a_computed_target_are_left_out_unless_named(amounts):
    table = formula(formula(amounts, "x1 * 2", "double"), "x0 / x1", "ratio")
    assert list_inputs(pca(table), "ratio") == {"x2", "x3", "x4", "y"}
    assert list_inputs(stack([table]), "ratio") == {"x2", "x3", "x4", "y"}
    assert list_inputs(table, "ratio", keep=["x1"]) == {"x1", "x2", "x3", "x4", "y"}
    assert list_inputs(choose_columns(table, ["ratio", "x1", "x2"]), "ratio") == {"x1", "x2"}
    assert list_inputs(choose_columns(table, ["ratio", "x0", "x1", "x2"]), "ratio") == {"x2"}


def test_one_column_of_a_pivot_can_be_predicted_from_the_others(amounts):
    cells = amounts.frame.with_columns(row=np.arange(1000) // 2, year=np.arange(1000) % 2 + 2020)
    assert "2020" in list_inputs(pivot(Table(cells), ["row"], "year", "y"), "2021")


def test_a_test_file_is_scored_without_its_copies_of_training_rows(rng, tmp_path):
    frame = generate_signal(rng, 500)
    model = train(Table(frame[:300]), decision_tree(), "y")
    model.save(tmp_path / "a.model")
    overlapping = Table(frame[200:].reverse().select(reversed(frame.columns)))
    assert len(evaluate(type(model).load(tmp_path / "a.model"), overlapping).y) == 200
    assert len(evaluate(model, overlapping, validation="random").y) == 300


def test_a_test_file_keeps_rows_that_equal_training_rows_by_chance(rng):
    training, test = (Table(generate_noise(rng, 300, 2, decimals=0)) for _ in range(2))
    assert len(evaluate(train(training, baseline(), "y"), test).y) == 300


def test_a_test_file_is_scored_without_the_entities_of_the_training_rows(rng):
    people = generate_noise(rng, 200).with_columns(k=pl.format("p{}", pl.int_range(200)))
    training, mixed, known = (
        Table(repeat_rows(rng, each, 4).drop("entity"))
        for each in (people[:120], people[80:], people[:50])
    )
    model = train(training, baseline(), "y")
    assert len(evaluate(model, mixed).y) == 80 * 4
    assert evaluate(model, known).on_training_rows


@pytest.mark.parametrize("validation", ["auto", "random"])
def test_a_split_after_a_join_scores_its_whole_fraction(imbalanced, rng, validation):
    events = Table(
        pl.DataFrame({"key": np.repeat(imbalanced.frame["key"], 4), "v": rng.random(4000)})
    )
    for joined in (join(imbalanced, events), join(events, imbalanced)):
        training, test = split(joined, validation=validation)
        assert len(evaluate(train(training, baseline(), "y"), test).y) == 800
        assert set(training.frame["key"]).isdisjoint(test.frame["key"]) == (validation == "auto")
