"""Compare learners and selectors in each population."""
