"""Training windows and their targets, checked by finding marks that were drawn on the labels."""

import cv2
import numpy as np
import pytest
import torch

import fdtrain
from fdtrain.data.augment import degrade, stretch
from fdtrain.data.bank import Bank, Photo
from fdtrain.data.profiles import turn_aside
from fdtrain.data.records import Record
from fdtrain.engine.hits import CENTRE
from fdtrain.engine.scanner import WindowDetector
from fdtrain.engine.stage import Stage
from fdtrain.geometry import boxes_from_keypoints, points_in_boxes
from fdtrain.images import save_image
from fdtrain.models.rowley import RowleyNet
from fdtrain.training.examples import Sheet, draw_negatives
from fdtrain.training.mining import Miner, vary
from fdtrain.training.settings import Faces, Mining

KEYPOINTS = np.array([[[130, 120], [172, 128], [149, 146], [130, 164], [144, 167], [158, 170]]], np.float32)


def seeded():
    return torch.Generator().manual_seed(0)


def test_landmark_targets_follow_the_pixels(tmp_path):
    image = np.zeros((300, 300), np.uint8)
    for x, y in KEYPOINTS[0, :2].astype(int):
        image[y - 6 : y + 6, x - 6 : x + 6] = 255
    save_image(image, tmp_path / "eyes.png")
    record = Record(tmp_path / "eyes.png", boxes_from_keypoints(KEYPOINTS), keypoints=KEYPOINTS)
    stage = Stage(torch.nn.Identity(), (40, 40), "none", (0.54, 0.7, 0, 0))
    settings = Faces(roll=30, zoom=1.2, shift=0.1, upright=False)
    sheet = Sheet(Bank([record], 32, tmp_path), np.zeros(1, int), stage, settings)
    windows, targets = sheet.faces(40, seeded())
    eyes = targets.landmarks.view(-1, 5, 2)[:, :2].numpy() * stage.size + 20
    for window, pair, (cos, sin) in zip(windows[:, 0].numpy(), eyes, targets.angle, strict=True):
        marks = cv2.connectedComponentsWithStats((window > 140).astype(np.uint8))[3][1:] + 0.5
        left, right = marks[marks[:, 0].argsort()]
        np.testing.assert_allclose(pair, [left, right], atol=0.6)
        assert np.arctan2(left[1] - right[1], right[0] - left[0]) == pytest.approx(
            float(sin.atan2(cos)), abs=0.12
        )


@pytest.mark.parametrize("seed", range(10))
def test_a_turned_face_keeps_its_features_in_its_box(seed):
    rng, points = np.random.default_rng(seed), np.array([[-0.2, -0.13], [0.2, -0.13], [0.01, 0.1]])
    patch, scenery = np.full((96, 96), 100, np.uint8), np.zeros((5, 200), np.uint8)
    for x, y in (48 + 32 * points[:2]).round().astype(int):
        patch[y - 1 : y + 1, x - 1 : x + 1] = 255
    half = 16 * turn_aside(patch, points, 32, scenery, rng)
    eyes, profile = (
        np.argwhere(patch > 150)[:, ::-1] + 0.5 - 48,
        np.argwhere(patch[40:60] > 50)[:, 1].max() + 1 - 48,
    )
    assert half.prod() == pytest.approx(256) and (abs(eyes) < half).all()
    assert eyes[:, 0].mean() > 0 > eyes[:, 1].mean() and profile == pytest.approx(half[0], abs=3)
    assert (patch[:10] == 0).all()


@pytest.mark.parametrize("seed", range(10))
def test_a_stretched_object_stays_centred_and_its_extent_follows(seed):
    patch = np.pad(np.full((32, 32), 255, np.uint8), 32)
    zoom = stretch(patch, 0.3, np.random.default_rng(seed))
    np.testing.assert_allclose(np.argwhere(patch > 127).mean(axis=0), 47.5, atol=0.1)
    np.testing.assert_allclose([patch[48].sum() / 255, (patch > 127).any(axis=1).sum()], 32 * zoom, atol=1.5)


def test_shifted_negatives_stay_sharp():
    pool = torch.randint(2, (5, 24, 24), generator=seeded(), dtype=torch.uint8) * 255
    windows = draw_negatives(pool, torch.zeros(300, dtype=torch.int64), (20, 20), seeded())
    expected = {pool[0, y : y + 20, x : x + 20].float().numpy().tobytes() for y in range(5) for x in range(5)}
    assert {window.numpy().tobytes() for window in windows} == expected


def test_degrading_follows_its_seed():
    def degraded(seed):
        images = np.tile(np.arange(0, 240, 10, dtype=np.uint8), (20, 24, 1))
        degrade(images, np.random.default_rng(seed))
        return images

    assert (degraded(0) == degraded(0)).all() and (degraded(0) != degraded(1)).any()
    assert len(np.unique(degraded(0), axis=0)) > 10


@pytest.mark.parametrize("seed", range(30))
def test_varied_photos_keep_their_boxes_on_the_objects(seed, monkeypatch):
    monkeypatch.setattr("fdtrain.training.mining.degrade", lambda *_: None)
    pixels = np.zeros((90, 140), np.uint8)
    pixels[10:40, 70:120] = 255
    photo = vary(Photo(pixels, np.array([[70.0, 10, 120, 40]])), np.random.default_rng(seed))
    x, y, width, height = cv2.boundingRect((photo.pixels > 127).astype(np.uint8))
    np.testing.assert_allclose(photo.avoid, [[x, y, x + width, y + height]], atol=1)


@pytest.mark.parametrize("floor", [-np.inf, -100])
def test_mining_leaves_labelled_regions_alone(floor):
    stage = Stage(RowleyNet(1), normalise="plane")
    miner = Miner(WindowDetector([stage]).eval(), [], stage, Mining())
    photo = Photo(np.zeros((120, 160), np.uint8), np.array([[30.0, 20, 90, 100], [120, 5, 132, 20]]))
    with torch.inference_mode():
        hits = miner.alarms(photo, floor, 500, seeded()).hits
    assert len(hits) > 300 and not points_in_boxes(hits[:, CENTRE].numpy(), photo.avoid).any()


@pytest.mark.slow
def test_embedded_default_finds_the_astronaut(astronaut, tmp_path):
    detector = fdtrain.train("rowley", out=tmp_path / "run")
    assert points_in_boxes(np.array([[224, 122]]), detector.detect(astronaut).boxes[:1]).tolist() == [[True]]
