"""What users stored with release 0.1.0, in `format-1/`, must open in every later one."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import fdtrain
from fdtrain import loading, registry

STORED = Path(__file__).parent / "format-1"


def test_a_stored_detector_finds_what_it_found():
    detector, expected = (
        fdtrain.load(STORED / "detector.pt", "cpu"),
        json.loads((STORED / "found.json").read_text()),
    )
    found = detector.detect(STORED / "photo.png", threshold=0)
    assert detector.threshold == expected["threshold"]
    np.testing.assert_allclose(found.boxes, expected["boxes"], atol=0.1)
    np.testing.assert_allclose(found.scores, expected["scores"], atol=2e-3)


def test_a_stored_run_resumes_with_its_pool(targets, tmp_path, monkeypatch, capsys):
    run = shutil.copytree(STORED / "run", tmp_path / "run")
    # The photos are drawn anew, and another PNG encoder would change their sizes.
    stored_data = torch.load(run / "last.ckpt", weights_only=True)["progress"]["data"]
    monkeypatch.setattr("fdtrain.training.run.fingerprint", lambda _: stored_data)
    assert len(fdtrain.load(run / "last.ckpt").stages) == 1
    assert len(fdtrain.train(run / "config.yaml", targets, out=run, resume=True).stages) == 3
    assert "round 2/2: pool 90 (+30)" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["asm", "skin-adaptive"])
def test_a_saved_file_holds_the_detectors_that_it_uses(name, astronaut, tmp_path, monkeypatch):
    detector = fdtrain.load(name, "cpu")
    if name == "asm":
        detector.start = fdtrain.load("rowley-fast", "cpu")
        detector.start.threshold /= 2
    loading.save(detector, tmp_path / "whole.pt")
    monkeypatch.setattr(registry, "WEIGHTS", tmp_path / "none")
    again = fdtrain.load(tmp_path / "whole.pt", "cpu")
    expected, found = (each.detect(astronaut[:256, 96:352], threshold=0) for each in (detector, again))
    assert (
        len(found)
        and np.array_equal(found.boxes, expected.boxes)
        and np.array_equal(found.scores, expected.scores)
    )
    assert [each.threshold for each in again.children() if isinstance(each, fdtrain.Detector)] == [
        each.threshold for each in detector.children() if isinstance(each, fdtrain.Detector)
    ]
