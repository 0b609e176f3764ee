import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from thinkgraph.layout.packing import pack_components


@given(
    radii=st.lists(st.sampled_from([0, 0.3, 1, 1.5, 4, 30]), min_size=2, max_size=60),
    dim=st.sampled_from([2, 3]),
)
def test_spheres_keep_their_margin_and_are_packed_densely(radii, dim):
    radii = np.array(radii)
    centres = pack_components(np.zeros((dim, len(radii))), radii, margin=1)
    distances = np.abs(centres[:, None] - centres[:, :, None]).max(axis=0)
    assert (distances - radii - radii[:, None] + 100 * np.eye(len(radii)) > 0.999).all()
    width = ((centres + radii).max(axis=1) - (centres - radii).min(axis=1)).max()
    assert width < 2.5 * ((2 * radii + 1) ** dim).sum() ** (1 / dim)
