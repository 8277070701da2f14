"""Subset importance (Beck and Foster 2015)."""
