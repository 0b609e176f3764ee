"""`layout_engine` over HTTP."""
