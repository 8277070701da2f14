"""Fit pipelines: feature selection, learners, hyperparameter tuning and permutation importance."""
