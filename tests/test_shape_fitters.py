"""The methods that fit a shape to a found face."""

import json
import shutil
from copy import copy
from functools import cache
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

import fdtrain
from fdtrain import geometry
from fdtrain.engine.detections import Detections
from fdtrain.engine.detector import Detector
from fdtrain.evaluation.landmarks import LONDON_SCORED, shape_errors
from fdtrain.features.toolkit.procrustes import as_complex
from fdtrain.images import load_grey
from fdtrain.training.recipes.shapes import Examples, learn_frame, with_mirror_images

# What is scored, and the most error allowed, in eye distances.
LIMITS = {
    "asm": ("landmarks", 0.04),
    "aam": ("landmarks", 0.04),
    "snake": ("head", 0.06),
    "deformable-eye": ("iris", 0.03),
}
# London's points in the places of 300-W's: jaw, brows, nose, eyes and mouth.
AS_300W = [
    *(109, 185, 110, 111, *range(125, 134), 114, 113, 187, 112),
    *range(71, 81),
    *(50, 51, 52, 55, 53, 54, 56, 57, 58),
    *(2, 3, 4, 6, 7, 8, 10, 11, 12, 14, 15, 16),
    *(*range(87, 94), *range(104, 109), 94, 95, 96, 97, 98, 99, 101, 103),
]

shipped = cache(lambda name: fdtrain.load(name, "cpu"))


@pytest.fixture(params=LIMITS)
def fitter(request):
    return shipped(request.param)


@pytest.fixture(scope="module")
def london(shared_data):
    return fdtrain.read_dataset(shared_data / "london")


@pytest.fixture(scope="module")
def unseen(london):
    return [record for record in london if record.role == "test"][::2]


@pytest.fixture(scope="module")
def pts_folder(london, tmp_path_factory):
    folder = tmp_path_factory.mktemp("300w")
    for record in london[:24]:
        rows = "\n".join(f"{x} {y}" for x, y in record.landmarks[0, AS_300W] + 0.5)
        (folder / f"{record.image.stem}.pts").write_text(f"version: 1\nn_points: 68\n{{\n{rows}\n}}\n")
        shutil.copy(record.image, folder)
    return folder


def points(found):
    if found.landmarks is not None:
        return found.landmarks
    return np.array([np.vstack(list(face.values())) for face in found.contours])


def with_settings(fitter, **settings):
    changed = copy(fitter)
    vars(changed).update(settings)
    return changed


def test_the_fit_improves_on_its_start(fitter, unseen):
    part, limit = LIMITS[fitter.name]
    images = [load_grey(record.image) for record in unseen]
    fitted = fitter.detect(images)
    started = with_settings(fitter, iterations=0).detect(images, boxes=[found.boxes for found in fitted])
    start, fit = (shape_errors(found, unseen)[part] for found in (started, fitted))
    assert fit.share_found == 1 and fit.mean < min(limit, 0.9 * start.mean)


def test_boxes_drawn_otherwise_give_the_same_fit(fitter, unseen):
    part, limit = LIMITS[fitter.name]
    rng, found = np.random.default_rng(0), []
    for record in unseen:
        size = geometry.box_sizes(record.boxes)
        centre = geometry.box_centres(record.boxes) + rng.uniform(-0.1, 0.1, 2) * size
        square = geometry.boxes_around(centre, size * rng.uniform(0.85, 1.2))
        found.append(fitter.detect(record.image, boxes=square))
    assert shape_errors(found, unseen)[part].mean < limit


@pytest.mark.parametrize("degrees, told", [(15, False), (70, True)])
def test_a_tilted_face_is_fitted(degrees, told, london):
    record = london[0]
    turn = cv2.getRotationMatrix2D(geometry.box_centres(record.boxes)[0].tolist(), degrees, 1)

    class Start(Detector):
        def find(self, images, search):
            return [Detections(record.boxes, np.ones(1), np.array([degrees]) if told else None)]

    fitter = with_settings(shipped("asm"), start=Start())
    found = fitter.detect(cv2.warpAffine(load_grey(record.image), turn, (450, 450)))
    errors = np.abs(as_complex(found.landmarks[0] - cv2.transform(record.landmarks, turn)[0]))
    assert errors[LONDON_SCORED].mean() < 0.04 * abs(np.diff(as_complex(record.landmarks[0, :2]))[0])


def test_eye_contours_are_named_from_the_images_left(london):
    record = london[0]
    contours = shipped("deformable-eye").detect(record.image, boxes=record.boxes).contours[0]
    assert contours.keys() == {"left_eye", "right_eye", "left_iris", "right_iris"}
    for side, pupil in zip(("left", "right"), record.landmarks[0], strict=False):
        for part in ("eye", "iris"):
            assert cv2.pointPolygonTest(contours[f"{side}_{part}"], pupil.tolist(), False) > 0


def test_a_blank_image_gives_the_starting_shape_and_no_score(fitter):
    found = fitter.detect(np.full((200, 200), 90, np.uint8), boxes=[[50, 50, 150, 150]])
    assert found.scores.tolist() == [0]
    np.testing.assert_allclose(
        as_complex(points(found)[0]), 100 * fitter.starting_shape() + 100 + 100j, atol=1e-3
    )


@pytest.mark.parametrize("fault", [np.nan, np.inf, 3])
def test_a_diverged_fit_gives_the_starting_shape_and_a_low_score(fault, astronaut):
    fitter, box = shipped("asm"), [[178, 65, 272, 180]]
    found = with_settings(fitter, fit=lambda face: fitter.starting_shape() + fault).detect(
        astronaut, boxes=box
    )
    start = with_settings(fitter, iterations=0).detect(astronaut, boxes=box)
    np.testing.assert_array_equal(found.landmarks, start.landmarks)
    assert found.scores[0] < 0.1 < start.scores[0]


def test_any_box_gives_finite_points(fitter, astronaut):
    half_a_face = astronaut[:200, 225:330]
    boxes = [[-47, 65, 47, 180], [0, 0, 2, 2], [100, 190, 900, 900], [-900, -900, 900, 900], [0, 9, 105, 12]]
    for image, given in ((half_a_face, boxes), (astronaut[:1, :1], [[0, 0, 2, 2]])):
        found = fitter.detect(image, boxes=given)
        assert len(found) == len(given) and np.isfinite(points(found)).all()
        assert ((found.scores >= 0) & (found.scores <= 1)).all()
    assert len(fitter.detect(half_a_face, boxes=[])) == 0


@pytest.mark.parametrize(
    "boxes, fault",
    [
        ([[1, 2, 3]], "shape"),
        ("face", "numbers"),
        ([[0, 0, np.nan, 9]], "not finite"),
        ([[30, 30, 20, 20]], "under 2 pixels"),
        ([[60, 0, 90, 30]], "outside"),
        ([[0, 0, 1e9, 1e9]], "far larger"),
    ],
)
def test_bad_boxes_are_refused(boxes, fault):
    with pytest.raises(fdtrain.InputError, match=fault):
        shipped("snake").detect(np.zeros((50, 50), np.uint8), boxes=boxes)


def test_the_rebuilt_face_resembles_the_photo_and_leaves_the_rest(unseen):
    aam, record = shipped("aam"), unseen[0]
    photo = load_grey(record.image)
    rebuilt = aam.rebuild(photo, aam.detect(photo, boxes=record.boxes))
    x1, y1, x2, y2 = record.boxes[0].astype(int)
    fine = [
        (image - cv2.GaussianBlur(image / 1, (0, 0), 8))[y1:y2, x1:x2].ravel() for image in (photo, rebuilt)
    ]
    assert 0.7 < np.corrcoef(fine)[0, 1] < 0.99
    np.testing.assert_array_equal(rebuilt[:, :40], photo[:, :40])
    with pytest.raises(fdtrain.InputError, match="189 landmarks"):
        aam.rebuild(photo, Detections())


@pytest.mark.parametrize("name", ["asm", "aam"])
def test_the_plot_has_a_row_for_each_mode(name):
    plot = np.array(shipped(name).plot_modes(3))
    side = plot.shape[1] // 4
    tiles = plot.reshape(3, side, 4, side).swapaxes(1, 2)[..., 16:, :]  # below the labels
    assert len(np.unique(tiles.reshape(12, -1), axis=0)) == 12


def test_mirror_images_swap_left_and_right(london):
    examples = learn_frame(
        fdtrain.load("asm", "cpu"), SimpleNamespace(train=london[:20]), np.random.default_rng(0), 20
    )
    both = with_mirror_images(examples)
    own, mirrored = (both.faces[n].to_image(both.shapes[n]) for n in (0, 20))
    np.testing.assert_allclose(
        mirrored[[1, 0]], own[:2] * (-1, 1) + (both.faces[0].image.shape[1], 0), atol=0.01
    )
    lopsided = Examples(examples.faces, examples.shapes[:, [0, 1, 55, 87]])
    assert with_mirror_images(lopsided) is lopsided


@pytest.mark.parametrize(
    "config, overrides, part",
    [
        ("asm", [], "landmarks"),
        ("aam", ["recipe.displacements=600"], "landmarks"),
        ("deformable-eye", [], "iris"),
    ],
)
def test_learns_from_pts_files(config, overrides, part, pts_folder, tmp_path):
    overrides = [*overrides, "detector.start=null"]
    run = fdtrain.train(config, pts_folder, out=tmp_path / "run", overrides=overrides).run_folder
    figures = json.loads((run / "summary.json").read_text())["validation"]
    assert figures[f"{part}_error_fit"] < 0.9 * figures[f"{part}_error_start"]
    with pytest.raises(fdtrain.InputError, match="boxes="):
        fdtrain.load(run).detect(np.zeros((9, 9), np.uint8))


def test_the_greedy_snake_learns_and_improves(shared_data, tmp_path):
    run = fdtrain.train("variants/snake-greedy", shared_data / "london", out=tmp_path / "run").run_folder
    figures = json.loads((run / "summary.json").read_text())["validation"]
    assert figures["head_error_fit"] < min(6, figures["head_error_start"])


def test_unsuitable_data_is_refused(shared_data, pts_folder, tmp_path):
    for config, data, fault in (
        ("asm", None, "faces with landmarks"),
        ("aam", [pts_folder, shared_data / "london"], r"\[68, 189\] landmarks"),
        ("snake", pts_folder, "recipe.outline"),
    ):
        with pytest.raises(fdtrain.InputError, match=fault):
            fdtrain.train(config, data, out=tmp_path / config)
