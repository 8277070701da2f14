"""Layout inference for wide tables: which rows and columns are samples, taxa and metadata."""
