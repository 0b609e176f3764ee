"""Values whose differences float32 cannot represent."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from tests.blocks.models.synthetic_data import ANY_TASK, REGRESSORS
from thinkgraph.blocks import Table
from thinkgraph.blocks.catalog.scoring import train

RANDOM = np.random.default_rng(0)
SECONDS = RANDOM.integers(60, size=300)
NOISE = RANDOM.normal(size=300)


def compute_outputs(name, x, y):
    frame = pl.DataFrame({"x": x, "y": y})
    return train(Table(frame), (REGRESSORS | ANY_TASK)[name], "y").compute_outputs(frame)[:, 0]


@pytest.mark.parametrize("name", REGRESSORS | ANY_TASK)
@pytest.mark.parametrize(("offset", "scale"), [(1.7e9, 1), (0, 1e-12)])
def test_the_targets_offset_and_scale_do_not_matter(name, offset, scale):
    y = SECONDS + NOISE
    outputs = (compute_outputs(name, SECONDS, y * scale + offset) - offset) / scale
    np.testing.assert_allclose(outputs, compute_outputs(name, SECONDS, y), atol=0.3)


@pytest.mark.parametrize("name", ["decision_tree", "random_forest", "gradient_boosting", "ridge"])
@pytest.mark.parametrize(
    "x",
    [
        1_700_000_000 + SECONDS,
        1_700_000_000_000 + SECONDS,
        1e-10 * SECONDS,
        [datetime(2024, 5, 1) + timedelta(seconds=int(second)) for second in SECONDS],
    ],
    ids=["unix time", "milliseconds", "tiny", "datetime"],
)
def test_a_features_offset_and_scale_do_not_matter(name, x):
    assert np.abs(compute_outputs(name, x, SECONDS + 0.5) - SECONDS).mean() < 2


@pytest.mark.parametrize("name", ["decision_tree", "gradient_boosting"])
def test_a_feature_may_mix_zeros_and_unix_times(name):
    seconds = np.where(NOISE > 0, SECONDS, 0)
    x = np.where(NOISE > 0, 1_700_000_000 + seconds, 0)
    assert np.abs(compute_outputs(name, x, seconds + 0.5) - seconds).mean() < 2
