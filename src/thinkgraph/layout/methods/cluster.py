"""The method that preserves neighbourhoods and separates communities.

Early iterations contract communities under almost no repulsion, the middle ones push them apart,
and the last ones order each neighbourhood. The constants were fitted by CMA-ES to the one-hop and
two-hop scores, stress and community purity of 14 networks, 12 of them generated.
"""

from functools import partial

from thinkgraph.layout.methods.springs import Gains, Parameters, start_springs

PARAMETERS = Parameters(
    Gains(
        pivot=(5.7, 0.016, 0.42),
        far=(0.32, 0.17, 0.43),
        near=(0.00065, 0.017, 0.23, 0.51, 0.07),
        near_inner_softening=(1.5, 0.31, 0.03),
        near_outer_softening=(0.82, 0.44, 0.07),
        near_saturation=(0.1, 0.37),
        edge=(0.6, 0.048, 0.067),
        length=(0.1, 0.11, 0.31),
        short_edge=(100, 68),
        short_edge_decay=(4, 1.3, 0.93),
    ),
    momentum=(0.94, 0.61),
    rate_exponent=2.9,
    final_rate=0.0026,
    # At full strength, heavy edges would collapse their nodes onto one point.
    stiffness_exponents=(-0.59, 0.072, 0.5),
    near_bands=(1, 1, 1, 1, 1, 1, 2, 2, 3, 5, 7, 10, 14, 19, 26, 34),
)

start_simulation = partial(start_springs, parameters=PARAMETERS)
