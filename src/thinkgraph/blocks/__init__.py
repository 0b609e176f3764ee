"""What a flow can do. A block is one typed function under `@block`.

Every built-in block imports from here. Its module loads at first use.
"""

# ruff: noqa: F403

from typing import TYPE_CHECKING

import numpy
import polars

from thinkgraph.blocks.chart import Chart
from thinkgraph.blocks.context import note, progress, spread, threads
from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.learners.base import Learner
from thinkgraph.blocks.models.model import Model
from thinkgraph.blocks.params import Column, Columns, Range, ReadPath, Text, WritePath
from thinkgraph.blocks.registry import built_in, import_block_file
from thinkgraph.blocks.spec import block
from thinkgraph.blocks.table import Table
from thinkgraph.blocks.transforms.transformer import Transformer
from thinkgraph.blocks.validation.scores import Scores
from thinkgraph.blocks.values import Number, Value, print_result

if TYPE_CHECKING:
    from thinkgraph.blocks.catalog.clusters import *
    from thinkgraph.blocks.catalog.columns import *
    from thinkgraph.blocks.catalog.decisions import *
    from thinkgraph.blocks.catalog.diagnosis import *
    from thinkgraph.blocks.catalog.explanations import *
    from thinkgraph.blocks.catalog.files import *
    from thinkgraph.blocks.catalog.forecasting import *
    from thinkgraph.blocks.catalog.layers import *
    from thinkgraph.blocks.catalog.learners import *
    from thinkgraph.blocks.catalog.model_io import *
    from thinkgraph.blocks.catalog.network_sources import *
    from thinkgraph.blocks.catalog.networks import *
    from thinkgraph.blocks.catalog.numbers import *
    from thinkgraph.blocks.catalog.plots import *
    from thinkgraph.blocks.catalog.prediction import *
    from thinkgraph.blocks.catalog.preparation import *
    from thinkgraph.blocks.catalog.reshaping import *
    from thinkgraph.blocks.catalog.rows import *
    from thinkgraph.blocks.catalog.samples import *
    from thinkgraph.blocks.catalog.scoring import *
else:

    def __getattr__(name):
        if name.startswith("_") or name not in (blocks := built_in({name}).blocks):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals().setdefault(name, blocks[name].function)

    def __dir__():
        return sorted({*globals(), *built_in().blocks})


# polars binds NumPy at its first use. If two threads get there at once, `frame[rows]` can pick
# columns instead of rows, so it happens here.
polars.Series(numpy.empty(0))

__all__ = [
    "BlockError",
    "Chart",
    "Column",
    "Columns",
    "Learner",
    "Model",
    "Number",
    "Range",
    "ReadPath",
    "Scores",
    "Table",
    "Text",
    "Transformer",
    "Value",
    "WritePath",
    "block",
    "import_block_file",
    "note",
    "print_result",
    "progress",
    "spread",
    "threads",
]
