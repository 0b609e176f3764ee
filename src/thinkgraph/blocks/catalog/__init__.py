"""The built-in blocks. Every module here is loaded, so a new file needs only a line
in `thinkgraph/blocks/__init__.py`, for type checkers.

Modules import scikit-learn and other slow libraries inside their functions, which keeps a
cached run and the studio's start-up fast.
"""
