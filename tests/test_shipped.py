"""Shipped detectors, above all the default one, on the cases that users run into."""

import subprocess
import sys

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

import fdtrain
from fdtrain import registry
from fdtrain.geometry import box_iou

# Model-labelled.
FACE = np.array([[179, 72, 269, 174]], np.float32)
POINTS = np.array([[203, 101], [247, 104], [224, 127], [202, 141], [245, 143]])


@pytest.fixture(scope="module")
def detector():
    return fdtrain.load(device="cpu")


def overlap(found, box=FACE):
    return box_iou(found.boxes[:1], box).max(initial=0)


def test_default_is_the_cascade_and_is_small(detector):
    assert detector.name == "cascade" and (registry.WEIGHTS / "cascade.pt").stat().st_size < 1_000_000


def test_box_and_landmarks(detector, astronaut):
    found = detector.detect(astronaut)
    assert len(found) == 1 and overlap(found) > 0.7
    errors = np.linalg.norm(found.landmarks[0] - POINTS, axis=1)
    assert errors.mean() < 0.08 * np.linalg.norm(POINTS[1] - POINTS[0])


def test_every_kind_of_input_gives_the_same(detector, astronaut, tmp_path):
    Image.fromarray(astronaut).save(tmp_path / "photo.png")
    opaque, tensor = cv2.cvtColor(astronaut, cv2.COLOR_RGB2RGBA), torch.tensor(astronaut).permute(2, 0, 1)
    for image in (tmp_path / "photo.png", Image.fromarray(astronaut), opaque, tensor, astronaut / 255):
        np.testing.assert_array_equal(detector.detect(image).boxes, detector.detect(astronaut).boxes)


@pytest.mark.parametrize("degrees", [-30, 30])
def test_roll(detector, astronaut, degrees):
    rolled = cv2.warpAffine(astronaut, cv2.getRotationMatrix2D((224, 122), degrees, 1), (512, 512))
    assert overlap(detector.detect(rolled)) > 0.5


def test_dim_and_blurred(detector, astronaut):
    assert overlap(detector.detect(astronaut // 5)) > 0.6
    assert overlap(detector.detect(cv2.GaussianBlur(astronaut, (0, 0), 4))) > 0.6


@pytest.mark.parametrize("zoom", [0.2, 0.33, 1, 7])
def test_face_that_fills_the_frame(detector, astronaut, zoom):
    face = cv2.resize(astronaut[66:180, 173:275], None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    assert overlap(detector.detect(face), np.array([[0, 0, *face.shape[1::-1]]], np.float32)) > 0.5


def test_face_cut_by_the_edge(detector, astronaut):
    assert overlap(detector.detect(astronaut[:, :252])) > 0.5


def test_tiles_lose_no_face_and_repeat_none(detector, astronaut):
    one = cv2.resize(astronaut[20:230, 120:330], (61, 61), interpolation=cv2.INTER_AREA)
    found = detector.detect(np.tile(one, (20, 30, 1)))
    cells = ((found.boxes[:, :2] + found.boxes[:, 2:]) / 2 // 61).astype(int)
    assert len(found) == len(np.unique(cells, axis=0)) == 600


def test_size_limits(detector, astronaut):
    assert overlap(detector.detect(astronaut, min_size=90, max_size=100)) > 0.7
    assert len(detector.detect(astronaut, min_size=160)) == len(detector.detect(astronaut, max_size=50)) == 0


@pytest.mark.parametrize(
    "options", [{"stride": 2}, {"stride": 3}, {"pyramid_step": 1.1}, {"pyramid_step": 1.4}]
)
def test_a_score_keeps_its_meaning_on_another_grid(astronaut, options):
    detector, small = fdtrain.load("rowley-dense", "cpu"), cv2.resize(astronaut[:256, 96:352], (128, 128))
    usual, other = (detector.detect(small, **each).scores[0] for each in ({}, options))
    assert other / (1 - other) == pytest.approx(usual / (1 - usual), rel=0.5)


def test_detection_imports_no_training_library():
    code = (
        "import sys, numpy, fdtrain; fdtrain.load().detect(numpy.zeros((40, 40), 'B')); print(*sys.modules)"
    )
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "torch" in modules.split()
    assert not {"lightning", "sklearn", "albumentations", "tensorboard", "torchvision"} & set(modules.split())


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's unit of peak memory")
def test_memory_levels_off_over_many_sizes():
    code = """
import resource, numpy, skimage.data, fdtrain
detector, rng, photo = fdtrain.load(device="cpu"), numpy.random.default_rng(0), skimage.data.astronaut()
for count in (500, 2500):
    for height, width in rng.integers(20, 512, (count, 2)):
        detector.detect(photo[:height, :width])
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    early, late = map(int, printed.split())
    assert late - early < 30_000


def test_a_face_lying_down_gets_a_wide_box(astronaut):
    small = cv2.resize(astronaut[20:230, 120:330], (90, 90), interpolation=cv2.INTER_AREA)
    found = fdtrain.load("rowley-rotated", "cpu").detect(np.rot90(small))
    width, height = found.boxes[0, 2:] - found.boxes[0, :2]
    assert found.angles[0] == pytest.approx(90, abs=15) and width > 1.2 * height
