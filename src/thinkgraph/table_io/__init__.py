"""Files to frames of typed columns, and back. `reader.read_frame` runs these stages:

1. `source`: decompress the file, and detect the encoding of text.
2. `delimited` (with `dialect`) or `workbook`: split it into rows of cells.
3. `header`: find the table's first row and its column names.
4. `cleaning` (with `totals`): drop the rows and columns of the `grid` that hold no data.
5. `columns` (with `inference`): choose each column's `rule`, which `parsing` applies.

`records` and `arff` load the formats that name their own columns, which skip stages 2 to 4.
`atomic`, `errors`, `missing`, `source` and `wording` do not import polars.
"""
