"""The cost of detecting related rows, drift and identifiers, as a share of cross-validation."""

import time
from functools import partial
from operator import itemgetter

import numpy as np
import polars as pl
import polars.selectors as cs

from benchmarks.flow_parts.mixed_table import generate_mixed_table
from thinkgraph.blocks import Table
from thinkgraph.blocks.catalog.learners import gradient_boosting
from thinkgraph.blocks.validation.cross_validation import cross_validate_learners
from thinkgraph.blocks.validation.planning import build_validated_problem

ROW_COUNT = 1_000_000


def generate_tables():
    """Yield the name and the frame of a table for each kind of structure."""
    rng = np.random.default_rng(0)
    frame = generate_mixed_table(ROW_COUNT).with_columns(cs.string().cast(pl.Categorical))
    yield "Independent rows", frame
    yield "A fifth are copies", frame[rng.permutation(ROW_COUNT) % (ROW_COUNT * 4 // 5)]
    entities = rng.permutation(ROW_COUNT) // 5
    yield "5 rows an entity", frame[entities].with_columns(frame["measure_9"], customer=entities)
    is_late = np.arange(ROW_COUNT) / ROW_COUNT > rng.random(ROW_COUNT)
    yield (
        "Drift",
        frame.with_columns(pl.col("joined").sort(), target=pl.col("target") & is_late.astype(int)),
    )


def measure_call(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def main():
    print(
        f"Detection on {ROW_COUNT:,} rows and 20 columns, against 5-fold cross-validation of "
        "`gradient_boosting` on the first table. Seconds, best of 2 for detection.\n"
    )
    print("| Table | Assignment | Detection | Share of scoring |\n|---|---|---|---|")
    learners, scoring_seconds = [gradient_boosting()], None
    for name, frame in generate_tables():
        detect = partial(build_validated_problem, Table(frame), learners, "target", (), "auto")
        seconds, problem = min((measure_call(detect) for _ in range(2)), key=itemgetter(0))
        if scoring_seconds is None:
            scoring_seconds, _ = measure_call(cross_validate_learners, problem, learners, 5, 0)
        share = seconds / (seconds + scoring_seconds)
        print(f"| {name} | {problem.assignment} | {seconds:.2f} | {share:.1%} |", flush=True)
    print()


if __name__ == "__main__":
    main()
