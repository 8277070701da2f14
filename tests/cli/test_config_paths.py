import pytest

from bvkit.cli.config import read_config


@pytest.mark.parametrize("key", ["panel_targets", "panel-targets"])
def test_panel_target_table_is_resolved_from_the_config_directory(tmp_path, key):
    assay, config = tmp_path / "assay.csv", tmp_path / "study.toml"
    assay.touch()
    (tmp_path / "Gardnerella").mkdir()
    config.write_text(f'{key} = "assay.csv"\n[panel]\n{key} = ["assay.csv", "Gardnerella", "mayer2015"]\n')
    assert read_config(config) == {
        "panel-targets": str(assay),
        "panel": {"panel-targets": [str(assay), "Gardnerella", "mayer2015"]},
    }
