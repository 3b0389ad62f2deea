"""The CPU's compiled back ends against the torch definitions, which are what a GPU runs."""

import os
import subprocess
import sys

import cv2
import numpy as np
import pytest
import torch

import fdtrain
from fdtrain.engine import lanes
from fdtrain.engine.integers import IntegerNetwork
from fdtrain.engine.quantise import suits
from fdtrain.engine.refine import refine, refine_in_torch
from fdtrain.engine.stage import Stage
from fdtrain.engine.threads import engine_threads_only, parallel_map
from fdtrain.models.convnet import ConvNet
from fdtrain.models.vaillant import VaillantNet


def random_network(rng, grey, standardise):
    """Layers of any width, side and stride, with the statistics of a photo; and their window's side."""
    layers = []
    for _ in range(rng.integers(1, 4)):
        layers.append(rng.integers((2, 1, 1), (40, 5, 3)).tolist())
        if rng.random() < 0.4:
            layers.append([layers[-1][0], 3, 1, layers[-1][0]])
    layers[0][1] += 1
    layers += [[1, 1, 1], [3, 1, 1]] * (rng.random() < 0.2)
    torch.manual_seed(int(rng.integers(1000)))
    network = ConvNet(layers, ["box", "landmarks"][: rng.integers(3)], standardise)
    torch.nn.init.normal_(network.layers[-1].weight)
    for norm in (layer for layer in network.layers if isinstance(layer, torch.nn.BatchNorm2d)):
        norm.momentum = 1
        torch.nn.init.normal_(norm.weight), torch.nn.init.normal_(norm.bias)
    network.layers(torch.tensor(grey[None, None, 50:350, 50:350]).float())
    side = 1
    for _, kernel, stride, *_ in reversed(layers):
        side = (side - 1) * stride + kernel
    return network.eval(), side


@pytest.fixture(scope="module")
def grey(astronaut):
    return cv2.cvtColor(astronaut, cv2.COLOR_RGB2GRAY)


@pytest.mark.parametrize("seed", range(30))
def test_integer_network_equals_torch(grey, seed):
    rng = np.random.default_rng(seed)
    network, side = random_network(rng, grey, standardise=seed % 2)
    height, width = side + rng.integers(0, 30, 2)
    corners = rng.integers(50, 300, (rng.choice([1, 3, 8, 21]), 2))
    pixels = np.array([grey[None, y : y + height, x : x + width] for y, x in corners]) * np.float32(0.93)
    with torch.no_grad():
        expected = network.layers(torch.from_numpy(pixels)).numpy()
    errors, spread = abs(IntegerNetwork(network.layers)(pixels) - expected), max(expected.std(), 1)
    assert errors.mean() < 0.02 * spread and errors.max() < 0.15 * spread


@pytest.mark.slow
@pytest.mark.parametrize("cpu", ["haswell", "generic"])
@pytest.mark.skipif(not lanes.IS_FAST, reason="needs an x86 CPU")
def test_integer_network_on_older_cpus(cpu, tmp_path):
    older = {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": "", "OPENCV_CPU_DISABLE": "AVX512BW"}
    command = [sys.executable, "-m", "pytest", "-q", f"{__file__}::test_integer_network_equals_torch"]
    subprocess.run(command, env=os.environ | older | {"NUMBA_CACHE_DIR": str(tmp_path)}, check=True)


def test_an_activation_out_of_range_is_computed_in_floats(grey):
    torch.manual_seed(0)
    stage = Stage(ConvNet([[8, 8, 4], [8, 4, 1]]), normalise="none").eval()
    stage.scorer.layers[1].running_var.fill_(1e-4)
    windows = torch.tensor(grey[100:120, 180:260]).float().view(20, 4, 20).transpose(0, 1)[:, None]
    assert IntegerNetwork(stage.scorer.layers)(windows.numpy()) is None
    with torch.no_grad():
        torch.testing.assert_close(stage.path.score(windows), stage(windows), rtol=1e-3, atol=0.1)


def test_a_window_smaller_than_the_layers_is_refused():
    with pytest.raises(fdtrain.InputError, match="enlarge the window"):
        IntegerNetwork(ConvNet([[8, 8, 4], [8, 4, 1]]).layers)(np.zeros((3, 1, 12, 30), np.float32))


def test_only_layers_that_integers_can_hold_are_given_to_them():
    assert suits(ConvNet([[8, 4, 2], [8, 3, 1, 8]], standardise=True).layers) == lanes.IS_FAST
    assert not suits(ConvNet([[8, 4, 2], [8, 3, 1, 2]]).layers)
    assert not suits(VaillantNet([[8, 4, 2]]).layers)


@pytest.mark.parametrize(
    "predicts", [[], ["box"], ["angle", "box"], ["landmarks", "angle"], ["box", "votes"]]
)
@pytest.mark.parametrize("count", [0, 200])
def test_refining_back_ends_agree(predicts, count):
    torch.manual_seed(0)
    scorer = torch.nn.Identity()
    scorer.predicts, scorer.floors = predicts, torch.nn.Buffer(torch.zeros(3))
    stage = Stage(scorer, box=(0.6, 0.9, 0, 0))
    hits, outputs = 50 * torch.rand(count, 11), torch.randn(count, stage.width)
    hits[:, 6:8] = torch.nn.functional.normalize(torch.randn(count, 2))
    first, second = (each(hits, outputs, stage.reading, 0.25, 0.5) for each in (refine, refine_in_torch))
    assert len(first) == (outputs[:, 0] > 0.25).sum()
    torch.testing.assert_close(first, second, atol=1e-4, rtol=1e-5)


def test_a_scorer_that_returns_less_than_it_predicts_is_refused():
    scorer = torch.nn.Identity()
    scorer.predicts = ["box"]
    with pytest.raises(fdtrain.InputError, match="returns 1 columns"):
        Stage(scorer).refine(torch.ones(3, 8), torch.ones(3, 1), 0.0)


@pytest.mark.parametrize(
    "name", ["cascade", "rowley-dense", "rowley-fast", "rowley-rotated", "rowley-ensemble"]
)
def test_a_whole_scan_in_torch_alone_finds_the_same(name, grey, monkeypatch):
    images = [
        cv2.resize(grey[:256, 96:352], (side, side), interpolation=cv2.INTER_AREA) for side in (70, 101)
    ]
    compiled = fdtrain.load(name, "cpu").detect(images)
    monkeypatch.setattr(torch.Tensor, "is_cpu", False, raising=False)
    for expected, found in zip(compiled, fdtrain.load(name, "cpu").detect(images), strict=True):
        assert len(found) == len(expected) > 0
        np.testing.assert_allclose(found.boxes, expected.boxes, atol=0.5)
        np.testing.assert_allclose(found.scores, expected.scores, atol=0.01)


@pytest.mark.parametrize("failing", [0, 1, 30])
def test_threads_keep_the_order_pass_on_errors_and_leave_the_process_as_it_was(failing):
    cpu, threads = torch.device("cpu"), torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        with engine_threads_only():
            assert parallel_map(lambda n: n * n, range(50), cpu) == [n * n for n in range(50)]
            with pytest.raises(ZeroDivisionError):
                parallel_map(lambda n: 1 / (n - failing), range(50), cpu)
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(threads)
