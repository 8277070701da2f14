"""Splits and statistics of held-out predictions."""
