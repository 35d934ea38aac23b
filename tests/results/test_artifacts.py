import numpy as np
import pandas as pd
import pytest

from gasser.results import artifacts


@pytest.mark.parametrize("odd", ["plain", "=1+1", 'a,"b"'])
def test_a_table_of_several_blocks_is_written_as_one_of_a_single_block(tmp_path, monkeypatch, odd):
    columns = {"id": ["007", "é", "007", "x", odd], "score": np.arange(5, dtype=np.float32)}
    artifacts.write_table(tmp_path / "short", columns)
    monkeypatch.setattr(artifacts, "_BLOCK_ROWS", 2)
    artifacts.write_table(tmp_path / "long", columns)
    assert (tmp_path / "long.csv").read_bytes() == (tmp_path / "short.csv").read_bytes()
    assert pd.read_parquet(tmp_path / "long.parquet")["id"].tolist() == columns["id"]


def test_a_heading_is_no_formula(tmp_path):
    artifacts.write_table(tmp_path / "table", {"id": ["a"], "=1+1": np.zeros(1)})
    assert (tmp_path / "table.csv").read_text().splitlines()[0] == "id,'=1+1"
