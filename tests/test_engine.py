"""The engine against slow and obvious versions of what it does."""

from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import torch
import torchvision
from scipy import ndimage

from fdtrain import InputError
from fdtrain.engine import paths
from fdtrain.engine.crop import FILL, crop, crop_in_torch
from fdtrain.engine.detector import Search
from fdtrain.engine.filters import FilterBank
from fdtrain.engine.grouping import group, group_in_torch
from fdtrain.engine.hits import CENTRE, EXTENT, IMAGE, SCORE, corners
from fdtrain.engine.layout import Scales, plan, tiles
from fdtrain.engine.merge import Merge
from fdtrain.engine.normalise import Normaliser, oval
from fdtrain.engine.pyramid import Pyramid, resize
from fdtrain.engine.scanner import WindowDetector
from fdtrain.engine.stage import Stage
from fdtrain.models.convnet import ConvNet
from fdtrain.models.rowley import RowleyNet

CPU = torch.device("cpu")
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")),
]
STAGES = {
    "exact": lambda: Stage(RowleyNet(1), normalise="equalise"),
    "folded": lambda: Stage(RowleyNet(1), normalise="plane"),
    "standardised": lambda: Stage(RowleyNet(1), normalise="standardise"),
    "convolutional": lambda: Stage(ConvNet([[4, 8, 4], [4, 2, 1], [4, 3, 1]]), normalise="none"),
}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="module")
def grey(astronaut):
    return cv2.cvtColor(astronaut, cv2.COLOR_RGB2GRAY)


def random_hits(rng, count, images=3):
    hits = np.zeros((count, 8), np.float32)
    hits[:, IMAGE], hits[:, SCORE] = rng.integers(images, size=count), rng.random(count) + 0.01
    hits[:, CENTRE], hits[:, EXTENT] = rng.uniform(0, 150, (count, 2)), rng.uniform(8, 60, (count, 2))
    return torch.from_numpy(hits)


def test_window_count_is_the_papers():
    # The paper does not say how it rounds the levels' sizes.
    assert plan(((240, 320),), Scales((20, 20))).windows == pytest.approx(193_737, rel=0.01)


@pytest.mark.parametrize("seed", range(20))
def test_levels_never_overlap_and_every_window_is_in_one_tile(seed):
    rng = np.random.default_rng(seed)
    shapes = tuple(map(tuple, rng.integers(1, 200, (3, 2)).tolist()))
    stride, pad = int(rng.integers(1, 6)), int(rng.integers(5))
    layout = plan(shapes, Scales((20, 16), rng.uniform(0.3, 1.5), 0, rng.uniform(1.1, 2.5), stride, pad))
    covered, seen = np.zeros((2, layout.height, layout.width), int)
    for top, left, height, width in tiles(layout.shelves, (20, 16), stride, int(rng.integers(20, 3000))):
        seen[top : top + height - 19 : stride, left : left + width - 15 : stride] += 1
    windows = 0
    for level in layout.levels:
        top, left = level.top - pad, level.left - pad
        bottom, right = level.top + level.height + pad, level.left + level.width + pad
        assert bottom <= layout.height and right <= layout.width
        covered[top:bottom, left:right] += 1
        if level.scanned:
            own = seen[top : bottom - 19 : stride, left : right - 15 : stride]
            assert (own == 1).all()
            windows += own.size
    assert covered.max(initial=0) <= 1 and windows == layout.windows


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("stride", [1, 3, 4])
@pytest.mark.parametrize("kind", STAGES)
def test_scan_equals_a_window_by_window_loop(grey, kind, stride, device, monkeypatch):
    monkeypatch.setattr(paths.ExactPath, "tile_windows", 700)
    monkeypatch.setattr(paths.ConvolutionalPath, "tile_windows", 700)
    stage = STAGES[kind]()
    detector = WindowDetector([stage], pyramid_step=1.3, stride=stride, pad=1).to(device).eval()
    stage.floor.fill_(-1000)
    images = [grey[90:118, 100 : 130 + 70 * stride], grey[200:240, 200:231]]
    with torch.inference_mode():
        pyramid = Pyramid(images, detector.scales(Search()), detector.device)
        hits = detector.survivors(pyramid, detector.stages).cpu().numpy()
        windows, places = [], []
        for level in pyramid.layout.levels:
            pixels = np.pad(pyramid.canvas[level.region].cpu().numpy(), 1, constant_values=FILL)
            reach = np.divide(images[level.image].shape, (level.height, level.width))
            for y in range(0, len(pixels) - 19, stride):
                for x in range(0, pixels.shape[1] - 19, stride):
                    windows.append(pixels[y : y + 20, x : x + 20])
                    places.append((level.image, (x + 9) * reach[1], (y + 8.4) * reach[0], 18 * reach[1]))
        expected = stage(torch.tensor(np.array(windows), device=device).float()[:, None])[:, 0].cpu().numpy()
    distances = torch.cdist(torch.tensor(places), torch.tensor(hits[:, [0, 2, 3, 4]]).double())
    nearest = distances.min(dim=1)
    assert len(hits) == len(places) == pyramid.layout.windows and nearest.values.max() < 1e-3
    errors = abs(hits[nearest.indices, SCORE] - 1000 - expected)
    # Rounding can put a pixel in the next bin of a histogram.
    assert np.median(errors) < 0.01 * expected.std() and errors.max() < 0.2 * expected.std()


def test_equalisation_follows_the_paper(grey):
    windows = np.stack([grey[y : y + 20, 200:220] for y in range(40, 240, 2)]).astype(np.float32)
    inside = oval((20, 20)).numpy().ravel()
    plane = np.column_stack([np.ones(400), *np.indices((20, 20)).reshape(2, -1)])
    expected = []
    for window in windows.reshape(-1, 400):
        fitted = plane @ np.linalg.lstsq(plane[inside], window[inside])[0]
        levels = np.floor(window - fitted + 0.5).clip(-128, 127)
        expected.append(np.sign(levels[:, None] - levels[inside]).mean(axis=1))
    normaliser, windows = Normaliser("equalise", (20, 20)), torch.from_numpy(windows)[:, None]
    for result in (normaliser(windows), normaliser.in_torch(windows)):
        assert np.isclose(result.flatten(1), expected, atol=1e-4).mean() > 0.995


@pytest.mark.parametrize("kind", ["equalise", "plane"])
def test_normalisation_ignores_a_ramp_of_light(grey, kind):
    window = torch.tensor(grey[100:120, 190:210]).float()[None, None] / 2
    normaliser = Normaliser(kind, (20, 20))
    assert (normaliser(window + 3 * torch.arange(20)) - normaliser(window)).abs().mean() < 1e-3


@pytest.mark.parametrize("stride", [1, 2, 3])
def test_sparse_filters_equal_a_convolution(stride):
    kernels, tile = torch.randn(9, 7, 5) * (torch.rand(9, 7, 5) < 0.2), torch.randn(17, 229)
    expected = torch.conv2d(tile[None, None], kernels[:, None], stride=stride)[0]
    torch.testing.assert_close(FilterBank(kernels).slide(tile, stride), expected)


@pytest.mark.parametrize("back_end", [crop, crop_in_torch])
@pytest.mark.parametrize(("width", "height"), [(60, 50), (1, 9), (2, 1)])
def test_crop_equals_scipy(grey, back_end, width, height):
    rng = np.random.default_rng(0)
    frames = np.column_stack([rng.uniform(-10, 70, (200, 2)), rng.normal(size=(200, 2))]).astype(np.float32)
    frames[:, :2] *= (width / 60, height / 50)
    cells = torch.tensor([[150, 80, width, height]] * len(frames))
    windows = back_end(torch.from_numpy(grey), torch.from_numpy(frames), cells, (9, 12))
    down, across = np.indices((9, 12)) - np.array([4, 5.5])[:, None, None]
    for window, (x, y, cos, sin) in zip(windows, frames, strict=True):
        places = [y - 0.5 - across * sin + down * cos, x - 0.5 + across * cos + down * sin]
        picture = grey[80 : 80 + height, 150 : 150 + width].astype(float)
        expected = ndimage.map_coordinates(picture, places, order=1, mode="grid-constant", cval=FILL)
        np.testing.assert_allclose(window[0], expected, atol=0.02)


def test_resize_back_ends_agree(grey):
    first, second = torch.zeros(2, 301, 377, dtype=torch.uint8)
    resize(grey, first.numpy())
    resize(torch.from_numpy(grey), second)
    assert (first.int() - second).abs().max() <= 1


@pytest.mark.parametrize("back_end", [group, group_in_torch])
@pytest.mark.parametrize("seed", range(5))
def test_group_leaders_are_those_of_torchvision(seed, back_end):
    hits, overlap = random_hits(np.random.default_rng(seed), 300), 0.15 * (seed + 1)
    leaders, groups = back_end(hits, overlap)
    expected = torchvision.ops.batched_nms(corners(hits), hits[:, SCORE], hits[:, IMAGE].long(), overlap)
    assert leaders.tolist() == expected.tolist()
    assert (torchvision.ops.box_iou(corners(hits), corners(hits[leaders[groups]])).diagonal() > overlap).all()


def test_group_back_ends_agree_on_the_smaller_box():
    hits = random_hits(np.random.default_rng(0), 300)
    torch.testing.assert_close(group(hits, 0.5, True), group_in_torch(hits, 0.5, True))


def test_merge_weighs_by_margin_and_drops_lone_hits():
    rows = [(3, 50, 50, 20), (1, 54, 50, 20), (9, 150, 50, 20), (1, 50, 50, 60), (1, 51, 50, 60)]
    hits = torch.tensor([[0.0, score, x, y, side, side, 1, 0] for score, x, y, side in rows])
    assert Merge(least=2)(hits).tolist() == [[0, 4, 51, 50, 20, 20, 1, 0]]


@pytest.fixture
def untrained():
    stage = Stage(RowleyNet(1), normalise="plane", merge=Merge())
    verifier = Stage(RowleyNet(1), normalise="plane", merge=Merge())
    verifier.floor.fill_(-9)
    return WindowDetector([stage, verifier], stride=3).eval()


def test_threads_share_a_detector(untrained, grey):
    images = [grey[: 60 + 9 * n, : 150 - 7 * n] for n in range(12)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(untrained.detect, images))
    assert sum(map(len, together)) > 12
    for image, found in zip(images, together, strict=True):
        np.testing.assert_allclose(found.boxes, untrained.detect(image).boxes, atol=1e-3)


@pytest.mark.parametrize(
    "options",
    [
        {"threshold": 2},
        {"stride": 0},
        {"stride": 1.5},
        {"pyramid_step": 1},
        {"min_size": 50, "max_size": 30},
        {"minsize": 9},
    ],
)
def test_bad_options_are_refused_by_name(untrained, grey, options):
    with pytest.raises(InputError, match=next(iter(options))):
        untrained.detect(grey, **options)
