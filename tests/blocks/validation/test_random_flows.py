"""Over a target of pure noise, a random flow scores chance or is refused."""

import os
from inspect import isfunction

import numpy as np
import polars as pl

import thinkgraph.blocks as blocks
from tests.blocks.validation.structured_data import generate_noise, repeat_rows, shuffle_rows
from thinkgraph.blocks import BlockError, Table
from thinkgraph.blocks.catalog import columns, preparation, reshaping, rows

FLOW_COUNT = int(os.environ.get("THINKGRAPH_RANDOM_FLOWS", "40"))
UNIT_COUNT = 250


def generate_table(rng):
    """Return `UNIT_COUNT` independent units, as entities or with copies, in some order."""
    units = generate_noise(rng, UNIT_COUNT).with_columns(
        key=pl.Series([f"u{code}" for code in rng.permutation(UNIT_COUNT)]),
        town=rng.choice(list("abcdefgh"), UNIT_COUNT),
        day=pl.Series(rng.integers(18_000, 19_000, UNIT_COUNT)).cast(pl.Date),
        text=pl.Series([f"w{a} w{b} w{c}" for a, b, c in rng.integers(30, size=(UNIT_COUNT, 3))]),
    )
    frame = repeat_rows(rng, units, rng.choice([1, 3])).drop("entity")
    frame = pl.concat([frame, frame[: rng.choice([0, len(frame) // 2])]])
    frame = frame.sort("y", maintain_order=True) if rng.random() < 0.5 else shuffle_rows(rng, frame)
    frame = frame.with_row_index("n") if rng.random() < 0.5 else frame
    return Table(frame.cast({"town": pl.Categorical, "y": pl.Categorical}))


def pick_column(rng, table, kind="number"):
    names = [name for name, each in table.kinds.items() if each == kind and name != "y"]
    return str(rng.choice(names or ["absent"]))


def join_summary(rng, table):
    source = blocks.filter_rows(table, "y = 'yes'") if rng.random() < 0.5 else table
    key = str(rng.choice(["key", "town"]))
    return blocks.join(table, blocks.group_rows(source, [key], [pick_column(rng, table)]), [key])


def resample_classes(rng, table):
    positives, negatives = (blocks.filter_rows(table, f"y = '{y}'") for y in ("yes", "no"))
    copies = [positives] * rng.integers(1, 3)
    return blocks.stack([*copies, blocks.sample_rows(negatives, fraction=0.7)])


OPERATIONS = {
    "choose_columns": lambda rng, t: blocks.choose_columns(t, drop=[pick_column(rng, t), "key"]),
    "rename_columns": lambda rng, t: blocks.rename_columns(t, {pick_column(rng, t): "renamed"}),
    "set_kind": lambda rng, t: blocks.set_kind(t, [pick_column(rng, t)], "category"),
    "formula": lambda rng, t: blocks.formula(t, f'"{pick_column(rng, t)}" * 2', "double"),
    "aggregate": lambda rng, t: blocks.formula(
        t, f'avg("{pick_column(rng, t)}") over (partition by {rng.choice(["town", "y"])})', "mean"
    ),
    "date_parts": lambda rng, t: blocks.date_parts(t),
    "filter_rows": lambda rng, t: blocks.filter_rows(t, f'"{pick_column(rng, t)}" > -1'),
    "filter by target": lambda rng, t: blocks.filter_rows(t, "(y = 'yes') = (x0 > 0) or x1 > 1"),
    "sort_rows": lambda rng, t: blocks.sort_rows(t, [str(rng.choice(["y", "x0"]))]),
    "sample_rows": lambda rng, t: blocks.sample_rows(t, fraction=0.9, shuffle=True),
    "remove_duplicates": lambda rng, t: blocks.remove_duplicates(t),
    "stack": lambda rng, t: blocks.stack([t, blocks.sample_rows(t, fraction=0.5)]),
    "resample": resample_classes,
    "group_rows": join_summary,
    "join": lambda rng, t: blocks.join(t, blocks.choose_columns(t, ["key", "x2"]), ["key"]),
    "pivot": lambda rng, t: blocks.join(
        t, blocks.pivot(t, ["key"], str(rng.choice(["town", "y"]))), ["key"]
    ),
    "impute": lambda rng, t: blocks.impute(t),
    "scale": lambda rng, t: blocks.scale(t),
    "encode": lambda rng, t: blocks.encode(t, ["town"]),
    "target_encode": lambda rng, t: blocks.target_encode(t, "y", ["key", "town"]),
    "select_features": lambda rng, t: blocks.select_features(t, "y", 4),
    "pca": lambda rng, t: blocks.pca(t, components=3),
    "tfidf": lambda rng, t: blocks.tfidf(t, ["text"], 10),
}


def score_random_flow(seed):
    """Return the names of the flow's operations and its scores, or None if it is refused."""
    rng, names = np.random.default_rng(seed), []
    table = generate_table(rng)
    for name in rng.choice(list(OPERATIONS), rng.integers(1, 5)):
        try:
            table = OPERATIONS[name](rng, table)
        except BlockError:  # An earlier operation removed a column that this one names.
            continue
        names.append(str(name))
    learner = blocks.decision_tree(min_leaf_rows=1)
    try:
        if seed % 2:
            return names, blocks.cross_validate(table, learner, "y", folds=2)
        training, test = blocks.split(table, 0.5)
        return names, blocks.evaluate(blocks.train(training, learner, "y"), test)
    except BlockError:
        return names, None


def test_every_block_that_derives_a_table_is_an_operation():
    modules = (columns, preparation, reshaping, rows)
    functions = (each for module in modules for each in vars(module).values() if isfunction(each))
    names = {function.__name__ for function in functions if hasattr(function, "block")}
    assert names - OPERATIONS.keys() == {"profile"}


def test_random_flows_score_chance_or_are_refused():
    results = {seed: score_random_flow(seed) for seed in range(FLOW_COUNT)}
    aucs = {
        (seed, *names): scores.metrics["auc"] for seed, (names, scores) in results.items() if scores
    }
    assert len(aucs) > FLOW_COUNT / 2
    # Half of the units give a standard error of 0.045. Shuffled copies would score 0.7 or more.
    assert {flow: auc for flow, auc in aucs.items() if auc > 0.65} == {}
    assert abs(np.mean(list(aucs.values())) - 0.5) < 0.025
