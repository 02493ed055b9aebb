import warnings

import numpy as np
import pytest

import hierarchy_ppl as hp
from hierarchy_ppl.cli.main import main
from hierarchy_ppl.errors import InputWarning
from hierarchy_ppl.inference.mcmc import chains, checkpoint

RING = hp.load_world("subway10")
SHORT = {"method": "mcmc", "chains": 1, "warmup": 20, "draws": 60}


@pytest.fixture(autouse=True)
def save_often(monkeypatch):
    monkeypatch.setattr(checkpoint, "SECONDS_BETWEEN_SAVES", 0.0)
    monkeypatch.setattr(chains, "_SEGMENT_WORK", 400)


def draws(**options):
    return hp.infer(RING, **SHORT, **options).samples["p"]


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[content.index(b"\x93NUMPY") + 128] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(path.read_bytes()[:500]),
        lambda path: path.write_bytes(b""),
        flip_a_bit,
        lambda path: path.unlink(),
    ],
    ids=["truncated", "empty", "flipped", "missing"],
)
def test_a_damaged_save_is_sampled_afresh_and_then_whole(damage, tmp_path):
    whole = draws(checkpoint=tmp_path)
    damage(sorted(tmp_path.rglob("*.npz"))[-3])
    with pytest.warns(InputWarning, match="sampled afresh"):
        assert np.array_equal(draws(checkpoint=tmp_path), whole)
    with warnings.catch_warnings(action="error", category=InputWarning):
        assert np.array_equal(draws(checkpoint=tmp_path), whole)


def test_a_run_goes_on_when_its_progress_cannot_be_kept(tmp_path, largest_file):
    whole = draws()
    with largest_file(100), pytest.warns(RuntimeWarning, match="cannot be kept"):
        assert np.array_equal(draws(checkpoint=tmp_path), whole)
    assert not list(tmp_path.iterdir())


def test_a_finished_command_removes_its_own_checkpoint_alone(tmp_path, monkeypatch):
    monkeypatch.setattr("hierarchy_ppl.report.write_report", lambda *_: None)
    folder = tmp_path / ".unfinished-run"
    command = ["infer", "subway10", f"--out={tmp_path}", *(f"--{k}={v}" for k, v in SHORT.items())]
    draws(checkpoint=folder, seed=1)
    others = {path: path.read_bytes() for path in folder.rglob("*.npz")}
    assert main(command) == 0
    assert others and others == {path: path.read_bytes() for path in folder.rglob("*.npz")}
    assert main([*command, "--seed=1"]) == 0 and not folder.exists()
