"""Parse and identify taxon names."""
