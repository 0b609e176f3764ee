"""The 3D viewer's Python side: its scene, its page and its display in a notebook."""
