import pytest

from bvkit.core.errors import InputError
from bvkit.core.settings.base import FitSettings, RunSettings, build_settings, project_settings


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"efort": "quick"}, "Did you mean 'effort'"),
        ({"effort": "fast"}, "`effort` cannot be 'fast'"),
        ({"jobs": 0}, "`jobs` cannot be 0"),
        ({"min_prevalence": 10}, "`min_prevalence` cannot be 10"),
        ({"min_prevalence": float("nan")}, "`min_prevalence` cannot be nan"),
    ],
)
def test_invalid_setting_error_names_the_keyword(options, message):
    with pytest.raises(InputError, match=message):
        build_settings(FitSettings, options)


def test_project_settings_keeps_shared_fields():
    assert project_settings(RunSettings, FitSettings(seed=4, rank="genus"), jobs=1) == RunSettings(
        seed=4, jobs=1
    )
