"""A table of 20 mixed columns, one of them a target.

Usage: mixed_table.py ROWS SIGNAL. Writes 80% of the rows to train.csv, and the rest to test.csv.
"""

import sys

import numpy as np
import polars as pl

SIGNALS = ("mixed", "additive", "interacting")


def generate_mixed_table(rows, signal="mixed", seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(10, rows))
    counts = rng.poisson([[2], [10], [300]], (3, rows))
    levels = (3, 8, 30, 120)
    codes = [rng.integers(count, size=rows) for count in levels]
    effects = [rng.normal(size=count)[code] for count, code in zip(levels, codes, strict=True)]
    member, days = rng.random(rows) < 0.3, rng.integers(1800, size=rows)
    logit = {
        "mixed": x[0] - 0.8 * x[1] + x[2] * x[3] + np.sin(2 * x[4]) + 0.6 * effects[1]
        + 0.3 * effects[2] + 0.5 * member + 0.2 * counts[0] - days / 1500,
        "additive": np.linspace(0.9, 0.2, 10) @ x + 0.4 * sum(effects) + 0.1 * counts[1] - 1,
        "interacting": x[0] * (x[1] + 0.3) + (x[2] + 0.3) * x[3] * (codes[0] == 1)
        + 2 * (x[4] > 1) * member - np.abs(x[5]) + effects[2] * x[6] + np.sin(3 * x[7]),
    }[signal]  # fmt: skip
    frame = pl.DataFrame(
        {
            **{f"measure_{n}": (values * 10 ** (n % 3)).round(4) for n, values in enumerate(x)},
            **{f"count_{n}": values for n, values in enumerate(counts)},
            **{
                f"group_{n}": pl.Series([f"kind {level}" for level in range(count)]).gather(code)
                for n, (count, code) in enumerate(zip(levels, codes, strict=True))
            },
            "member": member,
            "joined": pl.Series(18_000 + days, dtype=pl.Int32).cast(pl.Date),
            "target": (logit + rng.logistic(size=rows) > 0).astype(np.int64),
        }
    )
    nullable = ("measure_1", "measure_8", "count_1", "group_1")
    return frame.with_columns(
        frame[name].scatter(np.flatnonzero(rng.random(rows) < 0.03), None) for name in nullable
    )


if __name__ == "__main__":
    table = generate_mixed_table(int(sys.argv[1]), sys.argv[2])
    training_count = table.height * 4 // 5
    table.head(training_count).write_csv("train.csv")
    table.slice(training_count).write_csv("test.csv")
