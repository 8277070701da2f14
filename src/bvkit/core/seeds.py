"""Random streams that depend on the seed and a task's key alone, never on workers or order."""

import hashlib

import numpy as np


def derive_seed(seed: int, *key: object) -> int:
    """Return a 31-bit seed, which every library accepts, for the task identified by `key`."""
    text = "\x1f".join(map(str, (seed, *key)))
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=4).digest(), "big") >> 1


def create_generator(seed: int, *key: object) -> np.random.Generator:
    """Create the random generator of the task identified by `key`."""
    return np.random.default_rng(derive_seed(seed, *key))
