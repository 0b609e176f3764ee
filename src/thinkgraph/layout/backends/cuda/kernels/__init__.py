"""The GPU kernels. `scripts/build_ptx.py` compiles them to `kernels.ptx`; users never import them.

Floats are summed in a fixed order, never by atomic additions, so results repeat. A kernel with a
`sync` parameter is launched cooperatively: all its blocks are resident, and can synchronize.
"""
