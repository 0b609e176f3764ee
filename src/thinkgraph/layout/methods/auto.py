"""The method that preserves graph distances.

The constants were fitted to stress and neighbourhood on generated networks of many kinds.
"""

from functools import partial

from thinkgraph.layout.backends.interface import NEAR_COUNT
from thinkgraph.layout.methods.springs import Gains, Parameters, start_springs

# Repulsion starts weak, so that branches can pass through each other.
PARAMETERS = Parameters(
    Gains(
        pivot=(2.5, 1),
        far=(0.1, 1),
        near=(0.1, 0.5),
        near_inner_softening=(0.005,),
        near_outer_softening=(0.15,),
        near_saturation=(1,),
        edge=(0.4, 1),
        length=(1,),
        short_edge=(2.3,),
        short_edge_decay=(10,),
    ),
    momentum=(0.8, 0.6),
    rate_exponent=1.65,
    final_rate=0.004,
    stiffness_exponents=(-1, 1 / 3, 1),
    near_bands=(1,) * NEAR_COUNT,
)

start_simulation = partial(start_springs, parameters=PARAMETERS)
