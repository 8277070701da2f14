"""Connected components agree with SciPy's."""

import numpy as np
import pytest
from scipy.sparse import coo_array, csgraph

from bvkit.cohort.grouping.components import label_components


@pytest.mark.parametrize("edge_count", [0, 30, 250, 2000])
def test_components_equal_scipy(edge_count):
    edges = np.random.default_rng(0).integers(500, size=(2, edge_count))
    graph = coo_array((np.ones(edge_count), tuple(edges)), shape=(500, 500))
    assert label_components(500, edges).tolist() == csgraph.connected_components(graph, False)[1].tolist()


def test_shuffled_path_is_one_component():
    nodes = np.random.default_rng(0).permutation(5000)
    assert not label_components(5000, np.array([nodes[:-1], nodes[1:]])).any()
