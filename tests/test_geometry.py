"""Seeded properties of boxes and landmarks."""

import numpy as np
import pytest
import torch
import torchvision

from fdtrain import geometry
from fdtrain.engine.grouping import group, group_in_torch
from fdtrain.engine.hits import corners

FACE = np.array([-20 - 22j, 20 - 22j, 4 + 3j, -16 + 22j, 22j, 16 + 22j])


def keypoints(places):
    return np.stack([places.real, places.imag], axis=-1)[None]


@pytest.mark.parametrize("seed", range(10))
def test_overlaps_equal_torchvisions(seed):
    rng = np.random.default_rng(seed)
    first, second = (geometry.boxes_around(*rng.uniform(1, 50, (2, count, 2))) for count in (30, 7))
    expected = torchvision.ops.box_iou(torch.from_numpy(first), torch.from_numpy(second))
    np.testing.assert_allclose(geometry.box_iou(first, second), expected)
    clipped = torchvision.ops.clip_boxes_to_image(torch.from_numpy(first), (30, 45))
    np.testing.assert_allclose(geometry.clip_boxes(first, 30, 45), clipped)


@pytest.mark.parametrize("seed", range(20))
def test_a_faces_measures_follow_it_when_it_is_moved_scaled_turned_and_mirrored(seed):
    rng = np.random.default_rng(seed)
    degrees, zoom, shift = rng.uniform(-179, 179), rng.uniform(0.2, 5), complex(*rng.uniform(0, 500, 2))
    turn = zoom * np.exp(-1j * np.radians(degrees))  # y points down, so this is counter-clockwise
    upright, moved = keypoints(FACE), keypoints(FACE * turn + shift)
    assert geometry.face_angles(moved)[0] == pytest.approx(degrees)
    assert geometry.face_sizes(moved)[0] == pytest.approx(84 * zoom)
    assert geometry.face_turns(moved)[0] == pytest.approx(4 / 84)
    own, placed = (
        complex(*geometry.box_centres(geometry.boxes_from_keypoints(k))[0]) for k in (upright, moved)
    )
    assert placed == pytest.approx(own * turn + shift)
    mirrored = moved[:, [1, 0, 2, 5, 4, 3]] * [-1, 1]
    expected = geometry.boxes_from_keypoints(moved)[:, [2, 1, 0, 3]] * [-1, 1, -1, 1]
    np.testing.assert_allclose(geometry.boxes_from_keypoints(mirrored), expected)


@pytest.mark.parametrize("back_end", [group, group_in_torch])
@pytest.mark.parametrize("seed", range(5))
def test_of_equal_scores_the_earlier_hit_leads(seed, back_end):
    rng = np.random.default_rng(seed)
    hits = torch.tensor(
        rng.uniform((0, -2, 0, 0, 9, 9), (0, 2, 99, 99, 30, 30), (400, 6)), dtype=torch.float32
    )
    hits[:, 1] = hits[:, 1].round()
    untied = hits[:, 1] - torch.arange(400) / 1000
    assert back_end(hits, 0.31)[0].tolist() == torchvision.ops.nms(corners(hits), untied, 0.31).tolist()
