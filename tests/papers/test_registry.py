from typing import get_args

import pytest

from bvkit.core.errors import InputError
from bvkit.core.settings.base import Paper
from bvkit.papers.registry import PAPERS, get_reproduce_function


def test_registry_maps_each_paper_name_to_its_module():
    assert tuple(PAPERS) == get_args(Paper)
    for paper in PAPERS:
        assert get_reproduce_function(paper).__module__ == f"bvkit.papers.{paper}"


def test_unknown_paper_raises_with_closest_name():
    with pytest.raises(InputError, match="Did you mean 'beck2015'"):
        get_reproduce_function("beck2016")
