"""Adapt a stored model to a laboratory, from a few labelled samples."""
