"""The public functions that read data or combine analyses."""
