"""Charts of whole tables. Rows are aggregated here, so a spec holds a few thousand at most."""
