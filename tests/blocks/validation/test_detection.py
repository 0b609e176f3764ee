"""Related rows, drift and identifiers are found from the data, without false alarms."""

import os

import numpy as np
import polars as pl
import pytest

from tests.blocks.validation import structured_data as data
from thinkgraph.blocks import Table
from thinkgraph.blocks.catalog.columns import choose_columns, formula, rename_columns, set_kind
from thinkgraph.blocks.catalog.files import read_table
from thinkgraph.blocks.catalog.learners import baseline, decision_tree, nearest_neighbours
from thinkgraph.blocks.catalog.preparation import pca, target_encode, tfidf
from thinkgraph.blocks.catalog.rows import filter_rows, sort_rows
from thinkgraph.blocks.catalog.scoring import cross_validate, evaluate, split, train
from thinkgraph.blocks.validation.cross_validation import build_folds
from thinkgraph.blocks.validation.planning import build_validated_problem

RELATED = data.build_related_tables(np.random.default_rng(0))
DRIFTING = data.build_drifting_tables(np.random.default_rng(1))
INDEPENDENT = data.build_independent_tables(np.random.default_rng(2))
IDENTIFIERS = data.build_identifier_columns(np.random.default_rng(3), 300)
SHUFFLED = "Rows are shuffled, since no related rows or drift were found."


@pytest.fixture
def rng():
    return np.random.default_rng(4)


def build_problem(table, target="y"):
    return build_validated_problem(table, [], target, (), "auto")


@pytest.mark.parametrize("name", RELATED)
def test_related_rows_stay_in_one_fold(name):
    entities = RELATED[name]["entity"].to_numpy()
    problem = build_problem(Table(RELATED[name].drop("entity")))
    folds = build_folds(problem, 5, 0)
    assert sum(len(fold.test) for fold in folds) == len(entities)
    for fold in folds:
        assert not np.isin(entities[fold.test], entities[fold.train]).any()
        assert len(fold.test) == pytest.approx(len(entities) / 5, rel=0.05)


@pytest.mark.parametrize(
    "name", ["text id", "id alone", "no id", "copies", "perturbed copies", "drawn id"]
)
def test_split_finds_related_rows_without_a_target(name):
    entities = RELATED[name]["entity"]
    sides = split(Table(RELATED[name].drop("entity")))
    training, test = (entities[side.source_row_ids.to_series()] for side in sides)
    assert set(training).isdisjoint(test)
    assert len(test) == pytest.approx(len(entities) / 5, rel=0.02)


def test_entities_whose_measurements_overlap_are_found_by_their_target(rng):
    frame = data.repeat_rows(rng, data.generate_noise(rng, 300), 6).drop("v", "entity")
    table, learner = Table(data.add_jitter(rng, frame, 0.18)), nearest_neighbours(3)
    assert cross_validate(table, learner, "y", validation="random").metrics["auc"] > 0.9
    assert cross_validate(table, learner, "y").metrics["auc"] < 0.62


def generate_panel(rng, keys, occasion_count, effects):
    """Return a row for each of `keys` and each occasion "t", in the order of `keys`."""
    entities, occasions = np.indices((len(keys), occasion_count)).reshape(2, -1)
    y = effects[entities] + occasions / occasion_count + rng.normal(0, 0.3, len(entities))
    x = rng.normal(size=len(y))
    return pl.DataFrame({"k": np.array(keys)[entities], "t": occasions, "x": x, "y": y})


@pytest.mark.parametrize(("count", "occasion_count"), [(6, 11), (10, 30), (14, 6)])
@pytest.mark.parametrize("is_text", [False, True])
def test_the_entities_of_a_small_panel_stay_together(rng, count, occasion_count, is_text):
    keys = [f"S{number}" if is_text else number for number in range(count)]
    frame = generate_panel(rng, keys, occasion_count, rng.normal(size=count))
    table = Table(data.shuffle_rows(rng, frame) if is_text else frame)
    assert build_problem(table).assignment == "Rows with the same k stay in one fold."
    assert "k" not in train(table, baseline(), "y").inputs
    training, test = split(table)
    assert set(training.frame["k"]).isdisjoint(test.frame["k"])


@pytest.mark.parametrize(
    ("keys", "occasion_count", "effects"),
    [
        (list("ABCDEF"), 12, [0, 3, 1, 4, 0, 2]),
        (range(1, 13), 10, np.sin(np.arange(12) / 2)),
        (range(6), 100, [0, 3, 1, 4, 0, 2]),
        (range(10), 10, [0] * 10),
    ],
    ids=["treatments", "months", "long series", "no effect"],
)
def test_a_crossed_design_is_no_small_panel(rng, keys, occasion_count, effects):
    frame = generate_panel(rng, keys, occasion_count, np.array(effects))
    assert build_problem(Table(frame)).groups is None


def test_a_few_stores_over_many_dates_are_a_category(rng):
    frame = generate_panel(rng, range(10), 36, rng.normal(size=10))
    assert build_problem(Table(frame.with_columns(pl.col("t").cast(pl.Date)))).groups is None


def test_an_id_that_numbers_entities_in_the_order_of_their_targets_is_no_time(rng):
    y = np.array(sorted((rng.random((500, 4)) < rng.beta(0.5, 2, (500, 1))).tolist()))
    keys, ages = np.indices(y.shape).reshape(2, -1)
    table = Table(pl.DataFrame({"k": keys, "age": ages, "y": y.ravel()}))
    assert build_problem(table).assignment == "Rows with the same k stay in one fold."
    assert list(train(table, baseline(), "y").inputs) == ["age"]


def test_a_measurement_with_ties_in_one_class_is_no_key(rng):
    frame, y = data.generate_noise(rng, 800), np.arange(800) < 400
    wages = np.where(y, rng.normal(size=800).round(2) + 0.005, rng.normal(size=800))
    assert build_problem(Table(frame.with_columns(wage=wages, y=y))).assignment == SHUFFLED


def test_stratified_classes_are_not_kept_on_one_side():
    training, test = split(Table(RELATED["text id"].drop("entity")), 0.5, stratify="k")
    assert set(training.frame["k"]) == set(test.frame["k"])


def test_split_with_a_target_finds_what_only_the_target_reveals(notes):
    frame = RELATED["id of two columns"].drop("entity")
    train(split(Table(frame)).train, baseline(), "y")
    assert any(text.endswith('Set "target" on split.') for text in notes)
    training, test = (set(side.frame["a", "b"].rows()) for side in split(Table(frame), target="y"))
    assert training.isdisjoint(test)


@pytest.mark.parametrize("name", DRIFTING)
def test_test_rows_come_after_training_rows_if_the_target_drifts(name):
    frame = DRIFTING[name]
    times = frame["t"].str.to_date("%d.%m.%Y") if name == "text" else frame["t"]
    problem = build_problem(Table(frame))
    assert problem.assignment == (
        "Test rows come after training rows in t, along which the target drifts."
    )
    for fold in build_folds(problem, 3, 0):
        assert times[fold.train].max() < times[fold.test].min()


@pytest.mark.parametrize("name", ["dates", "shuffled", "spreadsheet serial"])
def test_split_finds_drift_without_a_target(name):
    training, test = split(Table(DRIFTING[name]))
    assert training.frame["t"].max() < test.frame["t"].min()


@pytest.mark.parametrize(
    ("parts", "is_shuffled", "expected"),
    [
        ("abcd", True, "a, b, c and d"),
        ("bcd", False, "b, c and d"),
        ("bd", False, "the file's order"),
    ],
)
def test_drift_is_found_without_a_time_column(rng, parts, is_shuffled, expected):
    frame = data.generate_hourly_parts(rng)
    frame = frame.filter(pl.col("a") == 2023) if parts == "bcd" else frame
    frame = data.shuffle_rows(rng, frame) if is_shuffled else frame
    table = sort_rows(Table(frame.select("x0", "x1", *parts, "y")), ["x0"])
    times, problem = frame["t"][table.row_ids.to_series()], build_problem(table)
    assert f"come after training rows in {expected}, along" in problem.assignment
    for fold in build_folds(problem, 3, 0):
        assert times[fold.train].max() < times[fold.test].min()


def test_trimmed_rows_are_restored_to_the_test_period_of_a_date_in_parts(rng):
    frame = data.generate_hourly_parts(rng).drop("t")
    training, test = split(filter_rows(Table(frame), "abs(y - avg(y)) < 2 * stddev(y)"), target="y")
    scores = evaluate(train(training, baseline(), "y"), test)
    assert sorted(scores.y) == sorted(frame["y"][test.source_row_ids.to_series().min() :])


@pytest.mark.parametrize("is_smooth", [True, False])
def test_a_growth_curve_is_no_drift_but_shocks_by_period_are(rng, is_smooth):
    subjects, periods = np.indices((60, 12)).reshape(2, -1)
    effects = np.arange(12) / 2 if is_smooth else rng.normal(0, 2, 12)
    y = effects[periods] + rng.normal(size=60)[subjects] + rng.normal(0, 0.3, 720)
    problem = build_problem(Table(pl.DataFrame({"k": subjects, "t": periods, "y": y})))
    assert problem.assignment.startswith("Rows with the same k stay in one fold")
    assert (problem.times is None) == is_smooth


@pytest.mark.parametrize("name", INDEPENDENT)
def test_independent_rows_are_shuffled_and_keep_their_columns(name):
    table = Table(INDEPENDENT[name])
    problem = build_problem(table)
    assert problem.assignment == SHUFFLED
    assert set(problem.train(baseline()).inputs) == set(table.kinds) - {"y"}
    assert split(table).test.frame.equals(split(table, validation="random").test.frame)


def test_numbers_in_the_range_of_unix_times_are_no_time(rng):
    frame = data.generate_noise(rng, 400).with_columns(y=1.7e9 + 1e6 * pl.col("x0") + pl.col("x1"))
    assert split(Table(frame)).test.split_description == SHUFFLED


def test_sorting_by_a_date_does_not_make_it_the_time_of_observation():
    assert build_problem(sort_rows(Table(INDEPENDENT["year built"]), ["k"])).assignment == SHUFFLED


@pytest.mark.parametrize("name", IDENTIFIERS)
def test_an_identifier_is_no_feature_in_any_row_order(name, rng):
    frame = data.generate_noise(rng, 300).sort("y").with_columns(k=IDENTIFIERS[name])
    for rows in (frame, data.shuffle_rows(rng, frame)):
        assert "k" not in train(Table(rows), baseline(), "y").inputs


def test_nothing_that_is_computed_from_a_counter_is_a_feature(rng, notes):
    table = Table(data.generate_noise(rng, 300).sort("y").with_row_index("k"))
    derived = pca(rename_columns(formula(table, "floor(k / 10)", "tens"), {"k": "n"}))
    assert "k" not in train(derived, baseline(), "y").inputs
    assert any('identifiers or row counters: "' in text and '"n"' in text for text in notes)
    assert "k" in train(table, baseline(), "y", keep=["k"]).inputs


def test_a_counter_that_is_parsed_from_text_is_no_feature(rng):
    frame = data.generate_noise(rng, 300).sort("y").with_columns(k=pl.int_range(300).cast(str))
    assert "k" not in train(set_kind(Table(frame), ["k"], "number"), baseline(), "y").inputs


def test_the_only_column_stays_although_it_counts():
    table = Table(pl.DataFrame({"x": range(50), "y": np.arange(50) * 2.5}))
    assert list(train(table, baseline(), "y").inputs) == ["x"]


def test_an_entity_id_is_no_feature_and_groups_rows_even_if_dropped(notes):
    table = Table(RELATED["text id"].drop("entity"))
    assert "k" not in train(target_encode(table, "y", ["k"]), baseline(), "y").inputs
    dropped, learner = choose_columns(table, drop=["k"]), nearest_neighbours(1)
    scores = cross_validate(dropped, learner, "y")
    assert scores.metrics["auc"] < 0.6
    assert scores.summary()["validation"] == "Rows with the same k stay in one fold."
    assert scores.validation in notes
    assert cross_validate(dropped, learner, "y", validation="random").metrics["auc"] > 0.75


def test_an_unevenly_spaced_entity_id_that_orders_the_file_is_no_feature(rng):
    keys = 300 + rng.geometric(0.1, 18).cumsum() + 500 * (np.arange(18) > 12)
    table = Table(data.generate_entity_effects(rng, keys, 10).drop("entity").sort("k"))
    assert list(train(table, baseline(), "y").inputs) == ["v"]


def test_repeated_documents_are_grouped_and_still_tokenized(rng):
    texts = [" ".join(f"w{word}" for word in rng.integers(50, size=6)) for _ in range(200)]
    frame = pl.concat([data.generate_noise(rng, 200, 1).with_columns(text=pl.Series(texts))] * 2)
    problem = build_problem(tfidf(Table(frame)))
    assert len(set(problem.groups)) == 200
    assert "text" in problem.train(baseline()).inputs


def test_entities_in_a_large_shuffled_table_are_found_from_a_sample(rng):
    frame = data.repeat_rows(rng, data.generate_noise(rng, 20_000, decimals=5), 2)
    groups = build_problem(Table(frame.drop("entity"))).groups
    assert frame.with_columns(group=groups).n_unique(["entity", "group"]) == 20_000


def test_a_column_that_alone_predicts_the_target_is_named(rng, notes):
    frame = data.generate_signal(rng, 400)
    table = Table(frame.with_columns(closed=pl.when(pl.col("y") == "yes").then("x1")))
    training, test = split(table)
    holdout = evaluate(train(training, decision_tree(), "y"), test)
    for scores in (cross_validate(table, decision_tree(), "y"), holdout):
        assert scores.summary()["predictive_columns"] == ["closed"]
    assert any(text.startswith('"closed" alone predicts "y"') for text in notes)
    assert cross_validate(table, baseline(), "y", ["closed"]).predictive_columns == ()


@pytest.mark.parametrize(
    ("path", "target", "expected"),
    [
        ("tables/titanic.csv", "Survived", SHUFFLED),
        ("tables/penguins.csv", "species", SHUFFLED),
        ("suite/ames.train.csv", "Sale_Price", SHUFFLED),
        ("suite/caravan.train.csv", "Purchase", SHUFFLED),
        ("suite/diamonds.train.csv", "price", SHUFFLED),
        ("tables/winequality-red.csv", "quality", "Copies of a row stay in one fold."),
        ("suite/concrete.train.csv", "compressive_strength", "Rows with the same cement,"),
    ],
)
def test_public_tables(real_data, path, target, expected):
    assert build_problem(read_table(real_data / path), target).assignment.startswith(expected)


def generate_unusual_column(rng, row_count):
    integers = pl.Series(rng.integers(rng.choice([1, 3, 40, 10**6]), size=row_count))
    makers = [
        lambda: integers,
        lambda: integers.sort() * 10**12,
        lambda: integers + rng.choice([1900, 200_001, 20_200_101, 1_600_000_000]),
        lambda: (integers / 3).scatter(0, rng.choice([np.nan, np.inf, -np.inf])),
        lambda: integers * np.nan,
        lambda: (integers % 30_000).sort().cast(pl.Date),
        lambda: (integers * 10**9).cast(pl.Datetime("us", "Asia/Tokyo")),
        lambda: integers.cast(pl.String).cast(pl.Categorical),
        lambda: "2020-" + integers.cast(pl.String),
        lambda: integers.cast(pl.Decimal(20, 2)),
        lambda: integers % 2 == 0,
        lambda: pl.Series(np.arange(row_count) // rng.integers(1, 4)).cast(pl.UInt16),
    ]
    column = makers[rng.integers(len(makers))]()
    is_missing = rng.random(row_count) < rng.choice([0, 0, 0.05, 0.9, 1])
    return column.set(pl.Series(is_missing), None)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(int(os.environ.get("THINKGRAPH_RANDOM_FLOWS", "20"))))
def test_unusual_columns_and_tiny_tables_can_be_split(seed):
    rng = np.random.default_rng(seed)
    row_count, names = rng.choice([2, 3, 7, 25, 70, 300]), ["key", "row", "time", "count", "low"]
    frame = pl.DataFrame({name: generate_unusual_column(rng, row_count) for name in names})
    y = rng.normal(size=row_count).cumsum() if seed % 2 else np.arange(row_count) * 2 // row_count
    table = Table(
        frame.with_columns(y=y)[rng.integers(row_count, size=seed % 3 * row_count)].vstack(
            frame.with_columns(y=y)
        )
    )
    assert all(side.frame.height for side in split(table))
    assert build_folds(build_problem(table), 2, 0)


@pytest.mark.parametrize(
    ("build_target", "is_feature"),
    [
        (lambda index, noise: 2.5 * index, True),
        (lambda index, noise: 100 + 3 * index + noise / 2, True),
        (lambda index, noise: 100 * 1.02**index, True),
        (lambda index, noise: np.sort(noise), False),
        (lambda index, noise: np.sort(20 * noise).round(), False),
        (lambda index, noise: index + 1, False),
    ],
    ids=["line", "noisy line", "growth", "sorted", "sorted integers", "ranks"],
)
@pytest.mark.parametrize("start", [0, 1950])
def test_a_counter_stays_for_a_steady_trend_but_not_a_sort(build_target, is_feature, start):
    index, (noise, other) = np.arange(60), np.random.default_rng(0).normal(size=(2, 60))
    frame = pl.DataFrame({"period": start + index, "other": other, "y": build_target(index, noise)})
    assert ("period" in train(frame, decision_tree(), "y").inputs) == is_feature
