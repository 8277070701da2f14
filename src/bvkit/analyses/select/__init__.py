"""Select the samples to Gram-stain."""
