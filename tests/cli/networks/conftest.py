import shutil
from pathlib import Path

import pytest

from fastnet import mnist
from tests.cli.networks.small_data import write_data

SAMPLE_FOLDER = Path(mnist.__file__).parent / "data"


@pytest.fixture(autouse=True)
def _in_a_folder_with_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(SAMPLE_FOLDER, tmp_path / "root" / "mnist")
    monkeypatch.setenv("FASTNET_DATA", str(tmp_path / "root"))
    write_data()
