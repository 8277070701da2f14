"""Reproduce published analyses on the public cohorts and evaluate their claims."""
