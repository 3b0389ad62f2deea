"""The detectors that find a face from its parts."""

from functools import cache

import cv2
import numpy as np
import pytest
from skimage.filters import gabor_kernel

import fdtrain
from fdtrain import geometry, loading
from fdtrain.evaluation.portraits import hit_rate, plain_portraits
from fdtrain.features import gabor, genetic, head_ellipse, outline
from fdtrain.features.toolkit.finder import FACE, TILE
from fdtrain.geometry import BOX_SIZE
from fdtrain.images import load_grey
from fdtrain.training.recipes.groups import tree_augmented_bayes

NAMES = [
    "constellation",
    "dark-patches",
    "edge-grouping",
    "edge-network",
    "eigenfeatures",
    "gabor",
    "genetic",
    "head-ellipse",
    "outline",
]

shipped = cache(lambda name: fdtrain.load(name, "cpu"))


@pytest.fixture(scope="module")
def london(shared_data):
    return fdtrain.read_dataset(shared_data / "london")


@pytest.fixture(scope="module")
def portraits(london):
    return [(load_grey(image), truth) for image, truth in plain_portraits(london[:60:10], repeats=1)]


@pytest.fixture(scope="module")
def few_faces(shared_data, tmp_path_factory):
    """The start of MTFL's list, which is checked far sooner than the whole."""
    folder = tmp_path_factory.mktemp("mtfl")
    rows = (shared_data / "mtfl" / "training.txt").read_text().splitlines()[:200]
    (folder / "training.txt").write_text("\n".join(rows))
    for images in filter(lambda path: path.is_dir(), (shared_data / "mtfl").iterdir()):
        (folder / images.name).symlink_to(images)
    return folder


@pytest.mark.parametrize("name", NAMES)
def test_finds_plain_portraits(name, portraits):
    assert hit_rate(shipped(name), portraits) >= 5 / 6


@pytest.mark.parametrize("name", [*NAMES, "variants/constellation-distances"])
def test_learns_from_a_small_set(name, few_faces, portraits, tmp_path):
    learns_background = name not in ("dark-patches", "head-ellipse", "outline")
    overrides = ["recipe.backgrounds=60"] if learns_background else ["recipe.faces=60"]
    run = fdtrain.train(name, few_faces, out=tmp_path / "run", overrides=overrides).run_folder
    detector = fdtrain.load(run, "cpu")
    # Guessing the centre hits one portrait in eight.
    assert hit_rate(detector, portraits[:4], min_size=80) >= 3 / 4
    assert 0 < detector.threshold < 1 and detector.fields().isfinite().all()


def test_training_needs_labelled_parts(tmp_path):
    with pytest.raises(fdtrain.InputError, match="eyes, nose and mouth labelled and found 0"):
        fdtrain.train("gabor", out=tmp_path / "run")


@pytest.mark.parametrize(
    "name, setting",
    [
        ("gabor", "recipe.bunch=0"),
        ("outline", "recipe.faces=-1"),
        ("edge-grouping", "recipe.states=1"),
        ("edge-network", "recipe.hidden=0"),
        ("eigenfeatures", "recipe.modes=500"),
        ("genetic", "detector.generations=-1"),
        ("constellation", "detector.ranking=shapes"),
        ("dark-patches", "detector.smallest=40"),
        ("dark-patches", "detector.pyramid_step=1"),
    ],
)
def test_bad_settings_are_named(name, setting, tmp_path):
    with pytest.raises(fdtrain.InputError, match=setting.split("=")[0].split(".")[1] + " is"):
        fdtrain.train(name, out=tmp_path / "run", overrides=[setting])


@pytest.mark.parametrize("part", [geometry.LEFT_EYE, geometry.RIGHT_EYE, geometry.NOSE, geometry.MOUTH])
def test_constellation_survives_a_covered_part(part, portraits):
    covered = []
    for (image, truth), grey in zip(portraits, (0, 128, 255), strict=False):
        reach = geometry.face_sizes(truth.keypoints)[0] * np.array([0.2, 0.13])
        corners = (truth.keypoints[0, part] + np.array([-reach, reach])).astype(int).tolist()
        covered.append((cv2.rectangle(image.copy(), *corners, grey, cv2.FILLED), truth))
    assert hit_rate(shipped("constellation"), covered) == 1


def test_small_faces_are_found_once_on_request_even_across_tiles(london):
    record = london[0]
    factor = FACE * BOX_SIZE / geometry.box_sizes(record.boxes)[0]
    small = cv2.resize(load_grey(record.image), None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
    centre = geometry.box_centres(record.boxes)[0] * factor
    canvas, centres = (
        np.full((500, 760), small[0, 0]),
        np.array([[100, 90], [TILE, TILE], [2 * TILE + 3, 150]]),
    )
    for x, y in (centres - centre).round().astype(int):
        canvas[y : y + len(small), x : x + len(small)] = small
    for options in ({"min_size": FACE * BOX_SIZE}, {"max_size": 50}):
        found = geometry.box_centres(shipped("edge-grouping").detect(canvas, **options).boxes)
        np.testing.assert_allclose(found[found[:, 0].argsort()], centres, atol=4)


@pytest.mark.parametrize("name", NAMES)
def test_images_without_candidates_give_no_face(name):
    down, across = np.mgrid[:70, :90]
    for image in (across * 2, 200 * (across > 40), 200 * ((across == 40) & (down == 30))):
        assert len(shipped(name).detect(image.astype(np.uint8))) == 0


def test_genetic_search_repeats_and_follows_its_seed(astronaut):
    detector, reseeded = shipped("genetic"), genetic.GeneticSearch(seed=1)
    loading.restore(reseeded, detector.state_dict())
    first, again, other = (d.detect(astronaut, threshold=0).scores for d in (detector, detector, reseeded))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_evolution_beats_as_many_random_tries():
    places = (np.arange(30) + 1j * np.arange(30)[:, None]).ravel()
    fitness = -np.abs(places - (21 + 8j))
    runs = [genetic.evolve(places, places + 15, fitness.take, 3, np.random.default_rng(n)) for n in range(10)]
    share_tried = np.isfinite(runs).mean()
    assert np.mean([scores.max() == 0 for scores in runs]) > share_tried + 0.2


def test_gabor_jets_equal_direct_filtering():
    level = np.zeros((96, 96), np.float32)
    level[40:56, 40:56] = np.random.default_rng(0).normal(0, 40, (16, 16))
    # The jet at (24, 24) is centred between pixels 48 and 49.
    centred = cv2.blur(level - cv2.GaussianBlur(level, (0, 0), 8), (2, 2), anchor=(0, 0))
    expected = []
    for wavelength in gabor.WAVELENGTHS:
        for angle in gabor.ORIENTATIONS:
            sigma = gabor.ENVELOPE * wavelength
            kernel = gabor_kernel(1 / wavelength, angle, sigma_x=sigma, sigma_y=sigma, n_stds=5)
            top, left = 48 - np.array(kernel.shape) // 2
            expected.append(abs((centred[top:, left:][: len(kernel), : len(kernel.T)] * kernel).sum()))
    magnitudes = gabor.jets(level)[24, 24, 80:]
    assert len(magnitudes) == 40 and np.corrcoef(magnitudes, expected)[0, 1] > 0.999


def test_two_arcs_give_their_ellipse():
    angles = np.linspace(-0.6, 0.6, 20) + np.array([[0.2], [3.6]])
    fitted = head_ellipse.pairwise_ellipses(list(50 + 60j + 20 * np.cos(angles) + 27j * np.sin(angles)))
    np.testing.assert_allclose(np.ravel(fitted), [50 + 60j, 20, 27], atol=1e-3)


def test_tracing_finds_the_best_path():
    strengths = np.random.default_rng(0).random((1, len(outline.REACH), 3))
    paths = np.array(list(np.ndindex((len(outline.REACH),) * 3)))
    gains = strengths[0, paths, range(3)].sum(axis=1) - outline.BEND_COST * np.abs(np.diff(paths)).sum(axis=1)
    assert outline.trace(strengths)[0] == pytest.approx(gains.max() / 3)


def test_belief_network_learns_a_link_that_single_nodes_cannot_show():
    faces, others = np.random.default_rng(0).integers(2, size=(2, 2000, 3))
    faces[:, 2], others[:, 2] = faces[:, 0], 1 - others[:, 0]
    parents, log_odds = tree_augmented_bayes(faces, others, states=2)
    assert parents[2] == 0
    np.testing.assert_array_equal(np.sign(log_odds[2]), [[1, -1], [-1, 1]])
