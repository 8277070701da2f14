"""Key taxa, effect curves, boundary maps and permutation importance."""
