"""The cohort (abundance table, labels and metadata) and its transformations."""
