"""Preparation blocks and split, beside the plain polars that does the same."""

import timeit

import polars as pl
import polars.selectors as cs

from benchmarks.flow_parts.mixed_table import generate_mixed_table
from thinkgraph.blocks import Table
from thinkgraph.blocks.catalog.preparation import encode, impute, scale, target_encode
from thinkgraph.blocks.catalog.scoring import split

NUMBERS, CATEGORIES = cs.numeric(), cs.categorical()


def split_with_polars(frame):
    is_test = pl.int_range(frame.height, eager=True).shuffle(0) < frame.height // 5
    return frame.filter(~is_test), frame.filter(is_test)


def impute_with_polars(frame):
    continuous, discrete = NUMBERS | cs.date(), CATEGORIES | cs.boolean()
    return frame.with_columns(
        continuous.fill_null(continuous.median()),
        discrete.fill_null(discrete.drop_nulls().mode().first()),
    )


def target_encode_with_polars(frame):
    target = pl.col("target")
    fold = pl.int_range(frame.height, eager=True).shuffle(0) % 5
    return frame.with_columns(fold=fold).with_columns(
        (
            (target.sum().over(name) - target.sum().over(name, "fold") + 10 * target.mean())
            / (pl.len().over(name) - pl.len().over(name, "fold") + 10)
        ).alias(name)
        for name in frame.select(CATEGORIES).columns
    )


PAIRS = {
    "impute": (impute, impute_with_polars),
    "scale": (scale, lambda frame: frame.with_columns((NUMBERS - NUMBERS.mean()) / NUMBERS.std())),
    "encode": (lambda table: encode(table, max_categories=200), lambda f: f.to_dummies(CATEGORIES)),
    "target_encode": (lambda table: target_encode(table, "target"), target_encode_with_polars),
    "split": (lambda table: split(table, validation="random"), split_with_polars),
}


def measure_milliseconds(function, argument):
    return 1000 * min(timeit.repeat(lambda: function(argument), number=1, repeat=3))


def main():
    print(
        'Blocks on the same table, in milliseconds, best of 3. `split` has `validation="random"`.\n'
    )
    print("| Block | Rows | thinkgraph | Plain polars | Ratio |\n|---|---|---|---|---|")
    for rows in (10_000, 1_000_000):
        frame = generate_mixed_table(rows).with_columns(cs.string().cast(pl.Categorical))
        for name, (block, plain) in PAIRS.items():
            ours, theirs = (
                measure_milliseconds(block, Table(frame)),
                measure_milliseconds(plain, frame),
            )
            print(f"| `{name}` | {rows:,} | {ours:.1f} | {theirs:.1f} | {ours / theirs:.2f} |")
    print()


if __name__ == "__main__":
    main()
