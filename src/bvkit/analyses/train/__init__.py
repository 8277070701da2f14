"""Train a model on all labelled samples."""
