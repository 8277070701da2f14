"""Rank features within cross-validation folds."""
