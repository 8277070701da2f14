"""One package per analysis."""
