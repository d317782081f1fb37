"""The folders in released/ were written from toy.yml by the commits that they are named after."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from genmetrics import load_spectra, load_study, run_study


@pytest.mark.parametrize("commit", ["5b5ec19", "8d399f1"])
def test_a_released_folder_counts_as_done_and_opens_whole(commit, tmp_path, cli):
    copy = shutil.copytree(Path(__file__).with_name("released"), tmp_path / "copy")
    folder, (file,) = copy / commit, copy.glob(f"{commit}/runs/*.csv.gz")
    before = file.read_bytes()
    assert cli("study", "status", copy / "toy.yml", "--out", folder)[1].startswith("1 of 1")
    run_study(copy / "toy.yml", folder)
    assert file.read_bytes() == before and len(list(folder.glob("runs/*"))) == 2

    stored, rows = pd.read_csv(file).select_dtypes("number").dropna(axis=1, how="all"), load_study(folder)
    pd.testing.assert_frame_equal(rows[stored.columns], stored, check_dtype=False)
    assert rows["alpha_peak"].iloc[-1] > 1 and rows["update_rank"].isna().all() and len(load_spectra(folder))
