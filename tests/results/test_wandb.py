import json
import os
import struct

from wandb.proto.wandb_internal_pb2 import Record

_BLOCK, _HEADER = 32768, 7
_ENDS_A_RECORD = (1, 4)


def records(path):
    """An offline run is a LevelDB log of protocol buffers."""
    content, place, pending = path.read_bytes(), _HEADER, b""
    while place + _HEADER <= len(content):
        left = _BLOCK - place % _BLOCK
        if left < _HEADER:
            place += left
            continue
        _, length, kind = struct.unpack_from("<IHB", content, place)
        pending += content[place + _HEADER : place + _HEADER + length]
        place += _HEADER + length
        if kind in _ENDS_A_RECORD:
            yield Record.FromString(pending)
            pending = b""


def values(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


def test_with_no_key_a_sweep_logs_offline_and_writes_nowhere_else(train, tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("WANDB_", "XDG_"))}
    environment |= {"HOME": str(home), "WANDB_ERROR_REPORTING": "false", "WANDB_BASE_URL": "http://127.0.0.1:9"}
    train.process("-m", "augmentation.pivot=0.5,0.9", "logger=wandb", env=environment, cwd=home)
    assert not [path for path in home.rglob("*") if path.is_file()]

    runs = []
    for path in train.output.glob("jobs/*/result.json"):
        result, logged = json.loads(path.read_text()), list(records(next(path.parent.glob("wandb/off*/*.wandb"))))
        run = next(record.run for record in logged if record.HasField("run"))
        runs.append(run)
        assert values(run.config.update)["augmentation"] == result["config"]["augmentation"]
        curve = [values(record.history.item)["loss"] for record in logged if record.HasField("history")]
        assert len(curve) == 3 and curve[0] > 0
        summary = values(item for record in logged for item in record.summary.update)
        assert summary["test_accuracy"] == result["metrics"]["test_accuracy"]
        assert "wandb sync" in (path.parent / "log.txt").read_text()
    assert sorted(run.display_name for run in runs) == ["pivot=0.5", "pivot=0.9"]
    assert runs[0].run_group == runs[1].run_group != ""
