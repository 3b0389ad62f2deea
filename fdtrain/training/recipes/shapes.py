"""Recipes for the methods that fit a shape to a found face."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.optimize import linear_sum_assignment

from fdtrain.data.records import Record
from fdtrain.errors import InputError, require_range
from fdtrain.evaluation.landmarks import shape_errors
from fdtrain.features.deformable_eye import DeformableEye
from fdtrain.features.snake import POINTS, Snake
from fdtrain.features.toolkit.contours import resample
from fdtrain.features.toolkit.eigenspace import buffer
from fdtrain.features.toolkit.fitter import Face, ShapeFitter, appearance
from fdtrain.features.toolkit.procrustes import align, as_complex, as_points, mean_shape, similarity
from fdtrain.features.toolkit.sampling import cut
from fdtrain.features.toolkit.shape_model import MOST_MODES, ShapeModel, as_vector
from fdtrain.geometry import LEFT_EYE, MOUTH, RIGHT_EYE, box_centres, box_sizes
from fdtrain.images import load_grey
from fdtrain.training.sources import TrainingData

FEWEST_FACES, USUAL_FACES, MOST_FACES = 5, 500, 10_000
VALIDATION_PHOTOS = 100
# Each face is kept as a crop this many box sizes wide, with at most so many pixels to the size.
CROP_SIZES, CROP_SCALE = 3.0, 160
MOST_ASYMMETRY = 0.03


@dataclass
class Examples:
    """Training faces, each in its true frame, with their landmarks (N, K) in that frame."""

    faces: list[Face]
    shapes: np.ndarray


def _landmarks(record: Record) -> np.ndarray | None:
    return record.landmarks


def _eyes_and_mouth(record: Record) -> np.ndarray | None:
    return None if record.keypoints is None else record.keypoints[:, [LEFT_EYE, RIGHT_EYE, MOUTH]]


def learn_frame(
    detector: ShapeFitter,
    data: TrainingData,
    rng: np.random.Generator,
    faces: int,
    labels: Callable[[Record], np.ndarray | None] = _landmarks,
) -> Examples:
    """Put up to `faces` labelled faces in a common frame, and give the detector their mean face."""
    require_range("recipe.faces", faces, FEWEST_FACES, MOST_FACES)
    data.needs_scenery = False
    labelled = [
        (record, box, shape)
        for record in data.train
        if (points := labels(record)) is not None
        for box, shape in zip(record.boxes, as_complex(points), strict=True)
        if np.isfinite(shape).all() and shape.std() > 0
    ]
    if len(labelled) < FEWEST_FACES:
        raise InputError(
            f"{detector.name} needs at least {FEWEST_FACES} training faces with landmarks and found "
            f"{len(labelled)}; give --data a folder of photos with .pts or .tem files"
        )
    if len(counts := sorted({len(shape) for *_, shape in labelled})) > 1:
        raise InputError(f"the data mixes sets of {counts} landmarks; train {detector.name} on one of them")
    labelled = [labelled[index] for index in np.sort(rng.permutation(len(labelled))[:faces])]
    boxes, shapes = np.array([box for _, box, _ in labelled]), np.array([shape for *_, shape in labelled])
    boxed = (shapes - as_complex(box_centres(boxes))[:, None]) / box_sizes(boxes)[:, None]
    if np.linalg.matrix_rank(as_points(boxed.mean(axis=0) - boxed.mean()), tol=1e-3) < 2:
        raise InputError(f"the landmarks lie on one line; {detector.name} needs 3 or more that span the face")
    if np.abs(as_points(boxed.mean(axis=0))).max() > CROP_SIZES / 2:
        raise InputError(
            f"some landmarks lie far outside their boxes; give {detector.name} points on the head"
        )
    # Hair and neck would swing the frame about, so the points near the middle fix it.
    radii = np.abs(boxed.mean(axis=0))
    inner = radii <= max(0.45, np.quantile(radii, 0.5), np.sort(radii)[:3].max())
    reference = align(mean_shape(shapes[:, inner]), boxed[:, inner].mean(axis=0))
    sizes, centres = similarity(reference, shapes[:, inner])
    cropped = [_cropped(r, c, s) for (r, *_), c, s in zip(labelled, centres[:, 0], sizes[:, 0], strict=True)]
    side = detector.template_side
    template = np.mean([appearance(face, 2 * side).pixels for face in cropped], axis=0)
    middle = slice(side // 2, -side // 2)
    detector.template = buffer(template[middle, middle])
    return Examples(cropped, (shapes - centres) / sizes)


def _cropped(record: Record, centre: complex, size: complex) -> Face:
    factor = min(CROP_SCALE / abs(size), 1.0)
    side = int(CROP_SIZES * abs(size) * factor) + 1
    corner = np.round(as_points(np.array(centre)) - side / 2 / factor)
    pixels = cut(load_grey(record.image), corner, factor, (side, side)).round().astype(np.uint8)
    return Face(pixels, complex((centre - complex(*corner)) * factor), complex(size * factor))


def with_mirror_images(examples: Examples) -> Examples:
    """Twice the faces, if the landmark set is symmetric. The mean shape shows which point mirrors which."""
    mean = examples.shapes.mean(axis=0)
    # The frame's axis lies a little off the mean face's own; three rounds find that.
    mirrored = -mean.conj()
    for _ in range(3):
        _, partners = linear_sum_assignment(np.abs(mean[:, None] - mirrored) ** 2)
        zoom, shift = similarity(-mean.conj()[partners], mean)
        mirrored = -mean.conj() * zoom + shift
    chance = 3 * examples.shapes.std(axis=0) / len(examples.shapes) ** 0.5
    if (np.abs(mirrored[partners] - mean) > MOST_ASYMMETRY + chance).any():
        return examples
    flipped = [
        Face(face.image[:, ::-1].copy(), face.image.shape[1] - face.centre.conjugate(), face.size.conjugate())
        for face in examples.faces
    ]
    faces = [face.moved(-shift[0] / zoom[0], 1 / zoom[0]) for face in flipped]
    shapes = -examples.shapes.conj()[:, partners] * zoom + shift
    return Examples(examples.faces + faces, np.concatenate([examples.shapes, shapes]))


def learn_shapes(model: ShapeModel, shapes: np.ndarray, modes: int) -> np.ndarray:
    """Fit the point distribution model, and return the aligned shapes."""
    require_range("recipe.modes", modes, 1, MOST_MODES)
    aligned = align(shapes, align(mean_shape(shapes), shapes.mean(axis=0)))
    model.fit(as_vector(aligned), modes, share=0.999)
    return aligned


def validation_errors(detector: ShapeFitter, records: Sequence[Record]) -> dict[str, float]:
    """The errors before and after a fit from the labelled boxes, in percent of the eye distance."""
    records = [record for record in records if record.keypoints is not None][:VALIDATION_PHOTOS]
    figures: dict[str, float] = {}
    unfitted = copy(detector)
    unfitted.iterations = 0
    for when, fitter in (("start", unfitted), ("fit", detector)):
        found = [fitter.detect(record.image, boxes=record.boxes) for record in records]
        figures |= {f"{part}_error_{when}": 100 * e.mean for part, e in shape_errors(found, records).items()}
    return figures


def fit_snake(
    detector: Snake,
    data: TrainingData,
    rng: np.random.Generator,
    outline: list[int],
    faces: int = USUAL_FACES,
) -> dict[str, float]:
    """`outline` lists the landmarks that run around the face, in order."""
    examples = learn_frame(detector, data, rng, faces)
    count = examples.shapes.shape[1]
    listed = isinstance(outline, list) and all(type(index) is int and 0 <= index < count for index in outline)
    if not listed or len(set(outline)) < 3:
        raise InputError(
            f"recipe.outline does not suit a set of {count} landmarks; list 3 or more around the face"
        )
    loop = as_points(examples.shapes.mean(axis=0)[[*outline, outline[0]]])
    smooth = CubicSpline(np.linspace(0, 1, len(loop)), loop, bc_type="periodic")(
        np.linspace(0, 1, 8 * POINTS)
    )
    detector.outline = buffer(resample(smooth, POINTS, closed=True))
    return {"faces": len(examples.faces)} | validation_errors(detector, data.validation)


def fit_deformable_eye(
    detector: DeformableEye, data: TrainingData, rng: np.random.Generator, faces: int = USUAL_FACES
) -> dict[str, float]:
    """The template is Yuille's; only where the eyes lie in a box is learned."""
    examples = learn_frame(detector, data, rng, faces, _eyes_and_mouth)
    detector.eyes = buffer(as_points(examples.shapes[:, :2].mean(axis=0)))
    return {"faces": len(examples.faces)} | validation_errors(detector, data.validation)
