from datetime import date

import polars as pl
import pytest

from thinkgraph.blocks.table import Table


@pytest.fixture
def sales():
    return Table(
        pl.DataFrame(
            {
                "town": pl.Series(["York", "Leeds", "York", None], dtype=pl.Categorical),
                "price": [10.0, 40.0, 30.0, None],
                "unit count": [1, 0, 4, 2],
                "sold": [date(2024, 1, 31), date(2024, 3, 3), date(2023, 12, 25), None],
                "table": [True, False, True, True],
            }
        )
    )
