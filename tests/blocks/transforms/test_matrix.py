from datetime import date, datetime

import numpy as np
import polars as pl
import pytest

from thinkgraph.blocks import ridge, train


@pytest.mark.parametrize(
    ("start", "unit", "shift"),
    [
        (date(2021, 1, 4), "w", "1d"),
        (datetime(2021, 1, 4, 9), "d", "3h"),
        (date(1900, 1, 1), "y", "6mo"),
    ],
    ids=["Mondays", "mornings", "years"],
)
def test_a_phase_that_was_constant_in_training_does_not_change_predictions(start, unit, shift):
    feature, noise = np.random.default_rng(0).normal(size=(2, 120))
    times = pl.Series([start] * 120).dt.offset_by(pl.Series(f"{n}{unit}" for n in range(120)))
    frame = pl.DataFrame({"time": times, "feature": feature, "y": 50 + feature + noise})
    model = train(frame, ridge(), "y")
    shifted = frame.with_columns(pl.col("time").dt.offset_by(shift))
    assert model.predict(shifted) == pytest.approx(model.predict(frame), abs=0.2)
