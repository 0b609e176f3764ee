"""Scoring learners and models on rows that they were not trained on."""
