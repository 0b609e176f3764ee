"""The force laws, written once: NumPy applies them to arrays, and Numba compiles them for the CPU
and the GPU. They are therefore plain expressions, and every constant is a float32.

A force law takes a squared distance `d2` and returns a coefficient of the vector from the other
node to this one: positive repels, negative attracts.
"""

from typing import Any

from numpy import exp, float32, maximum, minimum, sqrt

ONE = float32(1)
EPSILON = float32(1e-12)
FR_MIN_SQUARED_DISTANCE = float32(1e-4)
# Pads the curve: too distant to repel, but small enough that the near repulsion cannot overflow.
PADDING_COORDINATE = float32(1e8)
NEAR_STIFFNESS = float32(0.5)
MIN_WEIGHT, MAX_LOG_WEIGHT = float32(1e-12), float32(3)
START_NOISE = float32(0.1)
NOISE_ANCESTORS = 7
"""A node starts with its own noise plus that of this many ancestors in the breadth-first tree."""
NODE_BITS, CELL_BITS = 24, 39
"""A curve key holds a cell's Morton code above a node's index."""


def compute_fr_repulsion(d2: Any) -> Any:
    """A force of k²/d, with k = 1."""
    return ONE / maximum(d2, FR_MIN_SQUARED_DISTANCE)


def compute_fr_attraction(d2: Any, weight: Any) -> Any:
    """A force of d²/k."""
    return -weight * sqrt(d2)


def compute_fr_step(force2: Any, cap: Any) -> Any:
    """The fraction of its force that a node moves by, so that the step is at most `cap`."""
    return minimum(ONE, cap / sqrt(force2 + EPSILON))


def compute_near_repulsion(d2: Any, inner_softening: Any, outer_softening: Any) -> Any:
    """Between nodes that are near on the curve. The force decays as 1/d³."""
    return ONE / ((d2 + inner_softening) * (d2 + outer_softening))


def compute_near_scale(total: Any, strength: Any, saturation: Any) -> Any:
    """Scale a node's total near repulsion. Saturation bounds the radius of a hub."""
    return strength / (ONE + saturation * strength * total)


def compute_far_repulsion(d2: Any, softening: Any) -> Any:
    """Between a node and a sample of far ones: it spreads branches and leaves evenly."""
    return ONE / (d2 + softening)


def compute_pivot_stiffness(hops: Any, softening: Any) -> Any:
    return ONE / (hops * hops + softening)


def compute_edge_stiffness(d2: Any, base: Any, short_gain: Any, decay: Any) -> Any:
    """A short edge is stiffer, so that adjacent nodes stay nearest neighbours."""
    return base * (ONE + short_gain / (ONE + decay * d2))


def compute_spring_force(d2: Any, length: Any, stiffness: Any) -> Any:
    """Along an edge, or to a pivot with the hop distance as its length."""
    return stiffness * (length / sqrt(d2 + EPSILON) - ONE)


def compute_edge_length(own_log_degree: Any, other_log_degree: Any) -> Any:
    """Edges at a hub are long, which leaves space for its neighbours."""
    low, high = minimum(own_log_degree, other_log_degree), maximum(own_log_degree, other_log_degree)
    return minimum(float32(0.07) * exp(float32(0.46) * high - float32(0.35) * low), float32(1.3))


def compute_base_stiffness(own_log_degree: Any, other_log_degree: Any, exponents: Any) -> Any:
    """Edges between two hubs are weak, which separates clusters."""
    low, high = minimum(own_log_degree, other_log_degree), maximum(own_log_degree, other_log_degree)
    return float32(0.4) * exp(exponents[0] * low + exponents[1] * high)


def apply_edge_weight(
    length: Any, stiffness: Any, log_weight: Any, exponents: Any
) -> tuple[Any, Any]:
    """A heavy edge is short and stiff. `log_weight` has a mean of 0."""
    weight = exp(exponents[2] * minimum(maximum(log_weight, -MAX_LOG_WEIGHT), MAX_LOG_WEIGHT))
    return length / sqrt(weight), stiffness * weight


def compute_curve_key(x: Any, y: Any, z: Any, node: Any) -> Any:
    """Order nodes along a Z-order curve through cells x, y, z, which wrap. All are int64."""
    code = interleave_zeros(x) | interleave_zeros(y) << 1 | interleave_zeros(z) << 2
    return code << NODE_BITS | node


def get_key_node(key: Any) -> Any:
    return key & ((1 << NODE_BITS) - 1)


def interleave_zeros(cell: Any) -> Any:
    bits = cell & 0x1FFF
    bits = (bits | bits << 16) & 0x1F0000FF
    bits = (bits | bits << 8) & 0x100F00F00F
    bits = (bits | bits << 4) & 0x10C30C30C3
    return (bits | bits << 2) & 0x1249249249


def generate_random_bits(seed: Any, counter: Any) -> Any:
    """24 bits for each int64 counter: xorshift32, with a multiplication to make it non-linear."""
    state = apply_xorshift((counter + 1) * 0x61C88647 + seed & 0xFFFFFFFF)
    state = apply_xorshift((state ^ seed) * 0x2C1B3C6D & 0xFFFFFFFF)
    return (state * 0x297A2D39 & 0xFFFFFFFF) >> 8


def apply_xorshift(state: Any) -> Any:
    state = state ^ (state << 13 & 0xFFFFFFFF)
    state = state ^ state >> 17
    return state ^ (state << 5 & 0xFFFFFFFF)


def to_signed_unit(bits: Any) -> Any:
    """Random bits, as a float32, scaled to lie between -1 and 1."""
    return bits * float32(2**-23) - ONE
