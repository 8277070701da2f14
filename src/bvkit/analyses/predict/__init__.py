"""Apply a stored model to new samples."""
