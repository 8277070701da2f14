"""The learners, one per module. `registry.py` lists them."""
