import itertools
import warnings
from types import SimpleNamespace

import numpy as np
import pytest

import hierarchy_ppl as hp
from hierarchy_ppl.cli.main import main
from hierarchy_ppl.errors import InputWarning
from hierarchy_ppl.inference.mcmc import chains, checkpoint, rounds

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


def test_chains_that_ended_before_a_save_was_due_are_kept_on_ctrl_c(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "SECONDS_BETWEEN_SAVES", np.inf)
    run = SHORT | {"chains": 4, "checkpoint": tmp_path}
    whole = hp.infer(RING, **run).samples["p"]
    assert not list(tmp_path.iterdir())

    def interrupt(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(rounds.Rounds, "_judge", interrupt)
        hp.infer(RING, **run)
    monkeypatch.setattr(checkpoint.Journals, "note", lambda *_, **__: pytest.fail("sampled again"))
    assert np.array_equal(hp.infer(RING, **run).samples["p"], whole)


def test_a_long_run_of_short_chains_is_saved_as_it_goes(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "SECONDS_BETWEEN_SAVES", 2.5)
    monkeypatch.setattr(checkpoint, "time", SimpleNamespace(monotonic=itertools.count().__next__))
    journals = checkpoint.Journals(tmp_path)
    for chain in "abcd":  # each takes a second, and the run is then killed
        assert not list(journals.replay(chain, np.zeros(1)))
        journals.note(chain, 1, np.ones(1), {"p": np.arange(3)}, is_last=True)
    again = checkpoint.Journals(tmp_path)
    assert [len(list(again.replay(chain, np.zeros(1)))) for chain in "abcd"] == [1, 1, 1, 0]


def test_a_run_goes_on_when_its_progress_cannot_be_kept(tmp_path, largest_file):
    whole = draws()
    with largest_file(100), pytest.warns(RuntimeWarning, match="cannot be kept"):
        assert np.array_equal(draws(checkpoint=tmp_path), whole)
    assert not list(tmp_path.iterdir())


def test_a_finished_command_removes_its_own_checkpoint_alone(tmp_path, monkeypatch):
    monkeypatch.setattr("hierarchy_ppl.report.write_report", lambda *_, **__: None)
    folder = tmp_path / ".unfinished-run"
    command = ["infer", "subway10", f"--out={tmp_path}", *(f"--{k}={v}" for k, v in SHORT.items())]
    draws(checkpoint=folder, seed=1)
    others = {path: path.read_bytes() for path in folder.rglob("*.npz")}
    assert main(command) == 0
    assert others and others == {path: path.read_bytes() for path in folder.rglob("*.npz")}
    assert main([*command, "--seed=1"]) == 0 and not folder.exists()
