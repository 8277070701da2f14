"""Apply a model to a table; the named models."""
