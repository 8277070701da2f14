"""Errors, seeds, atomic writes and shared settings. Light imports only."""
