"""Nearest neighbours, clustering and embeddings, in subquadratic time in the row count."""
