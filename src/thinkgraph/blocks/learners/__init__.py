"""Learners. Libraries do the fitting, and the fitted parameters are stored as plain arrays."""
