"""The steps that a table records, so that they can be refitted and applied to other rows."""
