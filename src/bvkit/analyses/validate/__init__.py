"""Evaluate a stored model on a labelled cohort."""
