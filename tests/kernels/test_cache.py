import os
import subprocess
import sys

# Simulates a read-only install and home directory; file permissions do not restrict root.
_USER_PROVIDED_CACHE_ONLY = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator"}
_AUC_SCRIPT = """
import numpy as np
from bvkit.kernels import cache
from bvkit.kernels.auc import compute_auc
before = cache.is_empty()
print(before, compute_auc(np.array([0, 1, 1]), np.array([0.1, 0.5, 0.9])), cache.is_empty())
"""


def test_kernels_run_without_a_writable_cache_directory(tmp_path):
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment |= _USER_PROVIDED_CACHE_ONLY | {"TMPDIR": str(tmp_path)}
    process = subprocess.run(
        [sys.executable, "-c", _AUC_SCRIPT], env=environment, capture_output=True, text=True
    )
    assert process.stdout.split() == ["True", "1.0", "False"], process.stderr
    assert not any(tmp_path.iterdir())


_LASSO_SCRIPT = """
import numpy as np
from bvkit.kernels.logistic import fit_logistic_path
rng = np.random.default_rng(0)
X = rng.random((90, 12))
print(fit_logistic_path(X, (X[:, 0] + rng.random(90) > 1).astype(int)).coefficients.tobytes().hex())
"""


def test_fresh_and_cached_compilations_are_bit_identical(tmp_path):
    """On a first run the parent process uses the fresh compilation, and its workers the cached one."""
    command, environment = (
        [sys.executable, "-c", _LASSO_SCRIPT],
        os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)},
    )
    fresh, cached = (subprocess.check_output(command, env=environment) for _ in range(2))
    assert fresh == cached
