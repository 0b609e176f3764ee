"""A new file that is written differently from the training file."""

import numpy as np
import polars as pl
import pytest

from thinkgraph.blocks import BlockError, Table
from thinkgraph.blocks.catalog.columns import formula, rename_columns, set_kind
from thinkgraph.blocks.catalog.files import read_table
from thinkgraph.blocks.catalog.learners import decision_tree, linear_regression
from thinkgraph.blocks.catalog.prediction import predict
from thinkgraph.blocks.catalog.preparation import target_encode
from thinkgraph.blocks.catalog.rows import filter_rows
from thinkgraph.blocks.catalog.scoring import evaluate, split, train
from thinkgraph.blocks.models.input_schema import match_spellings


@pytest.fixture
def read_columns(tmp_path):
    def read(options=None, **columns):
        pl.DataFrame(columns).write_csv(path := tmp_path / "table.csv", quote_style="non_numeric")
        return read_table(path, **options or {})

    return read


@pytest.fixture
def fit_identity(read_columns):
    """Fit a model that predicts the number in `x`, which is written by `template`."""

    def fit(template, decimal="."):
        values = [12.5, 3.25, 40.5, 7.75, 21.5, 33.25]
        cells = [template.format(value).replace(".", decimal) for value in values]
        return train(read_columns(x=cells, y=values), linear_regression(), "y")

    return fit


@pytest.fixture
def fit_lookup(read_columns):
    """Fit a model that predicts 10.5 + the index of `x` in `categories`."""

    def fit(categories, prepare=lambda table: table):
        y = [10.5 + index for index in range(len(categories))]
        table = prepare(read_columns(x=categories * 15, y=y * 15))
        return train(table, decision_tree(min_leaf_rows=1), "y")

    return fit


def get_predictions(model, table):
    return predict(model, table).frame["prediction"].to_list()


@pytest.mark.parametrize(
    ("template", "cells", "expected"),
    [
        ("{} kg", ["5000 g", "250 g"], [5, 0.25]),
        ("{} kg", ["5", "7.5"], [5, 7.5]),
        ("{} min", ["2 h", "1.5 h"], [120, 90]),
        ("${}", ["5 USD", "7.5 USD"], [5, 7.5]),
        ("{}%", ["0.5%", "20%"], [0.5, 20]),
    ],
)
@pytest.mark.parametrize("wired", [False, True])
def test_units_are_converted(fit_identity, read_columns, template, cells, expected, wired):
    model = fit_identity(template)
    table = read_columns({"model": model} if wired else {}, x=cells, key=["a", "b"])
    assert get_predictions(model, table) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("template", "cells"),
    [
        ("${}", ["€5", "€6"]),
        ("{} kg", ["5 km", "6 km"]),
        ("{}%", ["0.5", "0.2"]),
        ("{}", ["5%", "6%"]),
    ],
)
def test_incompatible_units_name_the_column_and_a_value(
    fit_identity, read_columns, template, cells
):
    with pytest.raises(BlockError, match=r'"x".*5'):
        predict(fit_identity(template), read_columns(x=cells, key=["a", "b"]))


def test_units_follow_a_rename_but_not_the_users_own_conversion(fit_identity, read_columns):
    model, grams = fit_identity("{} kg"), ["5000 g", "250 g"]
    renamed = rename_columns(read_columns(mass=grams, key=["a", "b"]), {"mass": "x"})
    converted = formula(read_columns(x=grams, key=["a", "b"]), "x / 1000", "x")
    for table in (renamed, converted, read_columns(X=grams, key=["a", "b"])):
        assert get_predictions(model, table) == pytest.approx([5, 0.25])


def test_the_targets_unit_is_converted_for_evaluation(read_columns):
    table = read_columns(x=[1.5, 2.5, 4.5], y=["1.5 kg", "2.5 kg", "4.5 kg"])
    model = train(table, linear_regression(), "y")
    scores = evaluate(model, read_columns(x=[3.0, 5.0], y=["3000 g", "5000 g"]))
    assert scores.metrics["rmse"] == pytest.approx(0, abs=1e-9)


def test_ambiguous_numbers_take_the_models_decimal_mark(fit_identity, read_columns):
    model, columns = fit_identity("{}", ","), {"x": ["9", "1,250", "2.500"], "key": [1, 2, 3]}
    table = filter_rows(read_columns(**columns), "key > 1")
    assert get_predictions(model, table) == pytest.approx([1.25, 2500])
    explicit = read_columns({"decimal": "."}, **columns)
    assert get_predictions(model, explicit) == pytest.approx([9, 1250, 2.5])


def test_ambiguous_dates_take_the_models_order(read_columns):
    table = read_columns(x=["01.13.2024", "01.20.2024", "01.15.2024"], y=[13.5, 20.5, 15.5])
    model = train(table, linear_regression(), "y")
    dotted = read_columns(x=["01.02.2024", "01.05.2024"], key=["a", "b"])
    slashed = read_columns({"model": model}, x=["01/02/2024", "01/05/2024"], key=["a", "b"])
    for new in (dotted, slashed):
        assert get_predictions(model, new) == pytest.approx([2.5, 5.5])


def test_the_training_files_missing_markers_apply(read_columns):
    table = read_columns({"missing": ["-999"]}, x=[1, 2, 3, -999], y=[1.5, 2.5, 3.5, 2.5])
    model = train(table, linear_regression(), "y")
    assert get_predictions(model, read_columns(x=[-999, 3], key=["a", "b"])) == pytest.approx(
        [2.5, 3.5]
    )


def test_a_category_that_resembles_a_missing_marker_stays_a_category(fit_lookup, read_columns):
    model = fit_lookup(["EU", "NA", "AS", "AF", "SA", "OC"])
    for options in ({}, {"model": model}):
        table = read_columns(options, x=["NA", "NA", "Mars"], key=[1, 2, 3])
        assert get_predictions(model, table)[:2] == [11.5, 11.5]


def test_a_category_read_as_missing_is_an_error_if_values_can_be_missing(fit_lookup, read_columns):
    model = fit_lookup(["EU", "NA", "AS", None])
    with pytest.raises(BlockError, match=r'"NA" in column "x".*Wire the model'):
        predict(model, read_columns(x=["NA", None], key=[1, 2]))
    wired = read_columns({"model": model}, x=["NA", None], key=[1, 2])
    assert get_predictions(model, wired) == [11.5, 13.5]


def test_a_set_kind_step_gets_the_text_that_it_parsed_in_training(read_columns):
    cells = ["1,5", "2,5", "3,5", "ask", "ask us", "4,5"]
    table = read_columns({"kinds": {"x": "text"}}, x=cells, y=[1.5, 2.5, 3.5, 3, 3, 4.5])
    model = train(set_kind(table, ["x"], "number", ","), linear_regression(), "y")
    assert get_predictions(model, read_columns(x=["7,5", "1,5"], key=[1, 2])) == pytest.approx(
        [7.5, 1.5]
    )
    with pytest.raises(BlockError, match=r'cannot parse most values of "x", such as "ten"'):
        predict(model, Table(pl.DataFrame({"x": ["ten"] * 10})))


@pytest.mark.parametrize(
    "spelling", ["MONTH-TO-MONTH", "month-to-month.", " Month to month", "month_to_month"]
)
def test_category_spellings_match_those_of_training(fit_lookup, read_columns, spelling):
    model = fit_lookup(["Two year", "Month-to-month", "One year"])
    columns = {"x": [spelling, "ONE YEAR"], "key": [1, 2]}
    for table in (read_columns(**columns), Table(pl.DataFrame(columns))):
        assert get_predictions(model, table) == [11.5, 12.5]


def test_spellings_match_among_thousands_of_categories():
    cities = [f"City {index}" for index in range(1500)] * 4
    table = Table(pl.DataFrame({"x": cities, "y": [index % 7 + 0.5 for index in range(1500)] * 4}))
    model = train(target_encode(table, "y", ["x"], 0.001), linear_regression(), "y")
    new = Table(pl.DataFrame({"x": ["CITY 1400", "city 13"]}))
    assert get_predictions(model, new) == pytest.approx([0.5, 6.5], abs=0.3)


@pytest.mark.parametrize(
    ("value", "categories"),
    [
        ("aa", ["AA", "Aa"]),
        ("bb", ["AA", "Aa", "BB"]),
        ("A-", ["A", "B"]),
        ("-5", ["5", "6"]),
        ("1-2", ["12", "3"]),
        ("Y", ["yes", "no", "maybe"]),
    ],
)
def test_distinct_codes_are_not_matched(value, categories):
    assert match_spellings([value], categories) == {}


def evaluate_labels(read_columns, training_labels, test_labels):
    model = train(read_columns(x=[1, 2] * 15, y=training_labels * 15), decision_tree(), "y")
    return evaluate(model, read_columns(x=[1.1, 1.9] * 6, y=test_labels * 6))


@pytest.mark.parametrize(
    ("training_labels", "test_labels"),
    [
        (["<=50K", ">50K"], ["<=50K.", ">50K."]),
        (["<=50K", ">50K"], [" <=50k", " >50k"]),
        (["no", "yes"], ["N", "Y"]),
        (["no", "yes"], [0, 1]),
        (["no", "yes"], [False, True]),
        ([False, True], ["False.", "True."]),
        (["low risk", "high risk"], ["LOW_RISK", "HIGH_RISK"]),
    ],
)
def test_labels_match_those_of_training(read_columns, training_labels, test_labels):
    assert evaluate_labels(read_columns, training_labels, test_labels).metrics["accuracy"] == 1


@pytest.mark.parametrize(
    ("training_labels", "test_labels"),
    [(["stay", "left"], ["stay", "churned"]), ([0, 1], [1, 2]), (["cat", "dog"], [0, 1])],
)
def test_other_labels_are_an_error(read_columns, training_labels, test_labels):
    with pytest.raises(BlockError, match=f'"y" has .*"{test_labels[1]}"'):
        evaluate_labels(read_columns, training_labels, test_labels)


def test_a_rare_new_class_is_scored_as_a_miss(read_columns):
    model = train(read_columns(x=[1, 2] * 15, y=["cat", "dog"] * 15), decision_tree(), "y")
    new = read_columns(x=[1.1, 1.9] * 5, y=["cat", "dog"] * 4 + ["cat", "fox"])
    assert evaluate(model, new).metrics["accuracy"] == 0.9


@pytest.mark.parametrize(
    ("cells", "message"),
    [([None] * 12, '"x" is missing in every row'), (["rot", "blau", "red"] * 4, '"x" has.*"blau"')],
)
@pytest.mark.parametrize("apply", [predict, evaluate])
def test_an_unusable_feature_is_an_error_unless_allowed(
    fit_lookup, read_columns, cells, message, apply
):
    model, table = fit_lookup(["red", "green", "blue"]), read_columns(x=cells, y=np.arange(12.0))
    with pytest.raises(BlockError, match=message):
        apply(model, table)
    assert any('"x"' in text for text in apply(model, table, check_inputs=False).notes)


def test_unseen_integer_codes_are_an_error(fit_lookup, read_columns):
    model = fit_lookup([10, 20, 30], lambda table: set_kind(table, ["x"]))
    assert get_predictions(model, read_columns(x=[20] * 12, key=range(12))) == [11.5] * 12
    with pytest.raises(BlockError, match=r'"x" has.*"2"'):
        predict(model, read_columns(x=[2] * 12, key=range(12)))


def test_a_few_rows_or_a_usually_missing_feature_get_only_a_note(fit_lookup):
    one_row = predict(fit_lookup(["red", "green"]), Table(pl.DataFrame({"x": [None]})))
    assert one_row.notes == ('The feature "x" is missing in every row.',)
    frame = pl.DataFrame({"x": [1.0, 2.0] + [None] * 98, "y": np.arange(100.0) % 9 + 0.5})
    model = train(Table(frame), linear_regression(), "y")
    assert predict(model, Table(frame.tail(20))).frame.height == 20


def test_a_split_by_group_may_have_only_unseen_categories():
    frame = pl.DataFrame({"shop": list("abcde") * 40, "y": np.arange(200.0) % 7 + 0.5})
    training, test = split(Table(frame), group="shop")
    assert predict(train(training, decision_tree(), "y"), test).frame.height == 40


def test_numbers_far_outside_the_training_range_get_a_note(fit_identity):
    model = fit_identity("{}")
    assert predict(model, Table(pl.DataFrame({"x": [50, 60]}))).notes == ()
    (text,) = predict(model, Table(pl.DataFrame({"x": [5000, 7000]}))).notes
    assert '"x" has values around 6000, far outside its training range of 3.25 to 40.5' in text


def test_an_integer_column_takes_the_training_files_decimal_mark(read_columns):
    table = read_columns(x=[1, 5, 3000], y=["1,5", "5,5", "3000,5"])
    model = train(table, linear_regression(), "y")
    for options in ({}, {"model": model}):
        new = read_columns(options, x=["1.250", "2"], key=["a", "b"])
        assert get_predictions(model, new) == pytest.approx([1250.5, 2.5])


@pytest.mark.parametrize("is_from_file", [False, True])
def test_iso_times_are_read_whatever_the_training_format(read_columns, is_from_file):
    hours = list(range(24))
    table = read_columns(time=[f"13/01/2024 {hour:02}:00" for hour in hours], hour=hours)
    model = train(table if is_from_file else table.frame, linear_regression(), "hour")
    times = ["2024-01-13", "2024-01-13 04:00", "2024-01-13T06:00:00.0Z", "2024-01-13T09:30-05:00"]
    assert model.predict(pl.DataFrame({"time": times})) == pytest.approx([0, 4, 6, 14.5], abs=1e-3)
    with pytest.raises(BlockError, match=r'"2024-13-01" in row 1 .* is not a date'):
        model.predict(pl.DataFrame({"time": ["2024-13-01"]}))
