"""Select a minimal panel of taxa."""
