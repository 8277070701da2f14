"""The stored model and its `.bvm` file. Scoring requires only NumPy."""
