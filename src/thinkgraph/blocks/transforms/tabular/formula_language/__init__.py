"""The formula language: SQL with Python and spreadsheet spellings, translated to polars SQL."""
