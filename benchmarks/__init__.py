"""Benchmarks of bvkit against peer libraries. Run them all with `python -m benchmarks`."""
