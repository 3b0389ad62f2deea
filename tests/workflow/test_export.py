import subprocess
import sys
from copy import deepcopy

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

import fdtrain
from fdtrain import InputError, loading, registry
from fdtrain.cli import main
from fdtrain.engine.hits import EXTRA
from fdtrain.engine.merge import Merge
from fdtrain.engine.scanner import WindowDetector
from fdtrain.export import export, whole
from fdtrain.export.checks import in_floats
from fdtrain.export.merge import merge
from fdtrain.export.program import Program, Value
from fdtrain.images import load_grey


def run(path, image):
    return onnxruntime.InferenceSession(path).run(None, {"image": np.ascontiguousarray(image)})


def assert_same(results, expected):
    np.testing.assert_allclose(results[1], expected.scores, atol=1e-3)
    assert results[0].shape == expected.boxes.shape
    if len(expected):  # scores that nearly tie may swap places
        nearest = abs(results[0][:, None] - expected.boxes).max(axis=2).argmin(axis=0)
        for result, wanted in zip(
            results, (expected.boxes, expected.scores, expected.landmarks), strict=False
        ):
            np.testing.assert_allclose(result[nearest], wanted, atol=0.05)


def random_network(last=None, **settings):
    """An untrained detector of two stages, which fires all over any photo."""

    def stage(layers, **more):
        scorer = {
            "class": "fdtrain.models.convnet.ConvNet",
            "layers": layers,
            "predicts": ["box", "landmarks"],
        }
        merging = {"class": "fdtrain.engine.merge.Merge", "overlap": None}
        return {
            "class": "fdtrain.engine.stage.Stage",
            "scorer": scorer,
            "normalise": "none",
            "merge": merging,
        } | more

    stages = [stage([[4, 8, 4], [4, 4, 1]]), stage([[4, 12, 1]], window=[12, 12], **last or {})]
    torch.manual_seed(0)
    spec = {"class": "fdtrain.engine.scanner.WindowDetector", "stages": stages, "stride": 4} | settings
    detector = loading.build_detector(spec, "random")
    for each in detector.stages:
        torch.nn.init.normal_(each.scorer.layers[-1].weight, std=0.005).data[0].abs_().mul_(20)
        each.floor.fill_(each.scorer.layers[-1].bias[0].item() + 0.5)
    return detector.eval()


@pytest.fixture(scope="module")
def cascade_onnx(cascade, tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "cascade.onnx"
    assert main(["export", cascade.run_folder, "--out", path]) == 0
    return path


@pytest.fixture(scope="module")
def mosaic(targets):
    photos = [load_grey(each.image) for each in fdtrain.read_dataset(targets)]
    return np.block([photos[:6], photos[6:12], photos[12:18], photos[18:]])[..., None].repeat(3, axis=2)


@pytest.mark.parametrize(
    "shape", [(1, 1), (3, 500), (500, 3), (19, 19), (20, 20), (9, 21), (131, 257), (448, 672)]
)
def test_the_whole_cascade_agrees_with_detect(cascade, cascade_onnx, mosaic, shape):
    image = mosaic[: shape[0], : shape[1]]
    expected = in_floats(deepcopy(cascade)).detect(image)
    assert_same(run(cascade_onnx, image), expected)
    assert len(expected) or min(shape) < 100


def test_the_shipped_cascades_file_agrees_with_detect_as_users_call_it(astronaut):
    detector = fdtrain.load(device="cpu")
    model = whole.whole_model(detector, landmarks=False).SerializeToString()
    for image in (astronaut, astronaut[::3, ::3], astronaut[:301, 50:377]):
        expected, (boxes, scores) = detector.detect(image), run(model, image)
        assert len(expected) == 1
        np.testing.assert_allclose(boxes, expected.boxes, atol=0.5)
        np.testing.assert_allclose(scores, expected.scores, atol=0.005)


def test_the_file_needs_only_onnxruntime_and_numpy(cascade, cascade_onnx, mosaic, tmp_path):
    onnx.checker.check_model(cascade_onnx, full_check=True)
    np.save(tmp_path / "image.npy", mosaic)
    code = (
        "import sys, numpy, onnxruntime; session = onnxruntime.InferenceSession(sys.argv[1]);"
        "boxes, scores = session.run(None, {'image': numpy.load(sys.argv[2])});"
        "print(len(boxes), *(each.name for each in session.get_inputs() + session.get_outputs()))"
    )
    command = [sys.executable, "-c", code, cascade_onnx, tmp_path / "image.npy"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout.split() == [str(len(cascade.detect(mosaic))), "image", "boxes", "scores"]
    assert "[W:onnxruntime" not in done.stderr


@pytest.mark.parametrize(
    "settings",
    [
        {"pad": 5, "min_size": 9, "pyramid_step": 1.3},
        {"min_size": 50, "last": {"carry": 0.5, "shifts": [-1, 1], "zooms": [1, 1.2], "looks": 2}},
        {"pyramid_step": 2, "last": {"merge": None, "box": [1.2, 0.5, 0.1, 0]}},
    ],
)
def test_other_pyramids_and_stages_agree_too(settings, astronaut):
    detector = in_floats(random_network(**settings))
    model = whole.whole_model(detector, landmarks=True).SerializeToString()
    for image in (astronaut[:1, :1], astronaut[100:113, 200:215], astronaut[:177, 130:281]):
        expected = detector.detect(image)
        assert_same(run(model, image), expected)
    assert len(expected) > 3


@pytest.mark.parametrize(
    "settings", [Merge(), Merge(0.3, "max", overlap=None), Merge(0.2, "count", least=2, overlap=0.1)]
)
def test_merging_equals_the_engines(settings):
    program = Program()
    merged = merge(settings, Value(program, "image"))
    ends = ([onnx.helper.make_tensor_value_info(name, 1, ["n", 5])] for name in ("image", merged.name))
    model, rng = program.model(*ends).SerializeToString(), np.random.default_rng(0)
    for count in (1, 2, 64, 65, 900):
        hits = rng.uniform([0, 0, 0, 10, 10], [5, 300, 200, 60, 60], (count, 5)).astype(np.float32)
        expected = settings(torch.nn.functional.pad(torch.from_numpy(hits), (1, EXTRA - 6)))
        np.testing.assert_allclose(run(model, hits)[0], expected[:, 1:6], rtol=1e-4)
    assert run(model, np.zeros((0, 5), np.float32))[0].shape == (0, 5)


def test_a_faulty_export_is_caught_and_the_old_file_stays(cascade, tmp_path, monkeypatch):
    (tmp_path / "x.onnx").write_text("old")
    monkeypatch.setattr(whole, "merge", lambda _, hits: hits)
    with pytest.raises(InputError, match="differs on"):
        export(cascade, tmp_path / "x.onnx")
    forgetful = random_network()
    forgetful.even_odds = 1.0  # the file would not hold this
    with pytest.raises(InputError, match="other boxes once saved"):
        export(forgetful, tmp_path / "x.pt")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("model", ["", "round-01.ckpt", "last.ckpt"])
def test_a_run_or_checkpoint_becomes_one_detector_file(trained, mosaic, tmp_path, model):
    assert main(["export", trained.run_folder / model, "--out", tmp_path / "x.pt"]) == 0
    assert "progress" not in torch.load(tmp_path / "x.pt", weights_only=True)
    image = mosaic[:224, :224]
    found, expected = (
        fdtrain.load(each).detect(image) for each in (tmp_path / "x.pt", trained.run_folder / model)
    )
    assert len(expected) and np.array_equal(found.boxes, expected.boxes)


def test_another_window_detector_exports_its_scorer_with_the_normalisation(train, mosaic, tmp_path):
    detector = train(tmp_path / "run", "rounds=1", config="rowley")
    assert "scorer alone" in export(detector, tmp_path / "x.onnx")
    session, stage = onnxruntime.InferenceSession(tmp_path / "x.onnx"), detector.stages[0]
    windows = np.ascontiguousarray(mosaic[:400, :20, 0].reshape(20, 1, 20, 20), np.float32)
    with torch.inference_mode():
        expected = stage.path.score(torch.from_numpy(windows))[:, 0]
    np.testing.assert_allclose(session.run(["scores"], {"windows": windows})[0], expected, atol=5e-3)
    assert float(session.get_modelmeta().custom_metadata_map["floor"]) == stage.floor
    assert str(registry.WEIGHTS.parent).encode() not in (tmp_path / "x.onnx").read_bytes()


def test_what_cannot_be_exported_is_refused(cascade, tmp_path):
    with pytest.raises(InputError, match=r"end it in \.pt or \.onnx"):
        export(cascade, tmp_path / "x.tflite")
    with pytest.raises(InputError, match="no landmarks"):
        export(cascade, tmp_path / "x.onnx", landmarks=True)
    with pytest.raises(InputError, match="does not scan windows"):
        export(fdtrain.load("skin-gmm"), tmp_path / "x.onnx")
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
@pytest.mark.parametrize("name", registry.detector_names())
def test_every_shipped_detector_exports(name, tmp_path):
    """An export raises unless it agrees with the detector."""
    detector = fdtrain.load(name, "cpu")
    export(detector, tmp_path / "x.pt")
    assert fdtrain.load(tmp_path / "x.pt").threshold == detector.threshold
    if isinstance(detector, WindowDetector):
        export(detector, tmp_path / "x.onnx")
        onnx.checker.check_model(tmp_path / "x.onnx")
