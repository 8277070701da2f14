"""Summarise how the input was read."""
