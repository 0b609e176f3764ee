"""Seeded tables for the tests of steps, learners, models and scoring."""

from datetime import date, timedelta

import numpy as np
import polars as pl

from thinkgraph.blocks import Table
from thinkgraph.blocks.catalog import learners

CLASSIFIERS = {
    "logistic_regression": learners.logistic_regression(),
    "naive_bayes": learners.naive_bayes(),
}
REGRESSORS = {"ridge": learners.ridge(), "linear_regression": learners.linear_regression()}
ANY_TASK = {
    "decision_tree": learners.decision_tree(),
    "random_forest": learners.random_forest(trees=12),
    "gradient_boosting": learners.gradient_boosting(trees=25),
    "nearest_neighbours": learners.nearest_neighbours(),
    "svm": learners.svm(),
    "linear svm": learners.svm(kernel="linear"),
    "neural_network": learners.neural_network(hidden=[16], epochs=15, learning_rate=0.02),
}
LEARNERS = CLASSIFIERS | REGRESSORS | ANY_TASK
LEARNER_TARGET_PAIRS = [
    *((name, target) for name in CLASSIFIERS | ANY_TASK for target in ("left", "tier")),
    *((name, "value") for name in REGRESSORS | ANY_TASK),
]


def build_customer_table(target="left", rows=300, seed=0):
    """Every kind of column, with missing values, and a binary, three-class or numeric target."""
    random = np.random.default_rng(seed)
    age, spend = random.normal(45, 12, rows), random.lognormal(3, 0.5, rows)
    plan, member = random.integers(6, size=rows), random.random(rows) < 0.4
    days = random.integers(1200, size=rows)
    signal = (age - 45) / 8 + 1.5 * (plan % 2) + member - days / 600 + random.normal(0, 0.3, rows)
    targets = {
        "left": signal > 0.6,
        "tier": np.array(["low", "mid", "top"])[np.digitize(signal, [-0.7, 0.9])],
        "value": 5000 + 100 * signal,
    }
    frame = pl.DataFrame(
        {
            "name": [f"customer {seed}-{row}" for row in range(rows)],
            "age": age,
            "spend": spend,
            "visits": random.poisson(4, rows),
            "plan": pl.Series(list("abcdef"), dtype=pl.Categorical).gather(plan),
            "member": member,
            "joined": [date(2021, 1, 1) + timedelta(int(day)) for day in days],
            target: targets[target],
        }
    )
    incomplete = ("spend", "visits", "plan", "member", "joined")
    return Table(
        frame.with_columns(frame[name].scatter(random.choice(rows, 6), None) for name in incomplete)
    )


def build_noise_table(rows=120, columns=200, seed=0, regression=False):
    """Numbers, categories and text that are independent of `y`."""
    random = np.random.default_rng(seed)
    numbers = {f"x{n}": random.normal(size=rows) for n in range(columns)}
    codes = {f"c{n}": random.integers(rows // 3, size=rows).astype(str) for n in range(4)}
    text = [" ".join(f"w{word}" for word in random.integers(80, size=6)) for _ in range(rows)]
    y = random.normal(size=rows) if regression else random.permutation(rows) % 2
    frame = pl.DataFrame({**numbers, **codes, "text": text, "y": y})
    return Table(frame.cast(dict.fromkeys(codes, pl.Categorical)))
