"""The seven steps in order."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from fdtrain.engine.detections import Detections
from fdtrain.engine.detector import Search, finish
from fdtrain.features.rules import Proposals, SkinFinder, grey_and_skin, grid
from fdtrain.features.skin import SkinModel
from fdtrain.features.tin import eyes, lips
from fdtrain.features.tin.candidates import WINDOW, feature_groups, windows
from fdtrain.features.tin.curves import EdgeCurve, tones
from fdtrain.features.tin.frame import Frame
from fdtrain.features.toolkit.eigenspace import array
from fdtrain.features.toolkit.finder import FACE
from fdtrain.features.toolkit.fitter import View
from fdtrain.features.toolkit.parts import MOUTH_DROP, PartDensities
from fdtrain.features.toolkit.procrustes import as_complex, as_points
from fdtrain.features.toolkit.sampling import cut
from fdtrain.geometry import BOX_LIFT, BOX_SIZE, box_centres, box_sizes

# Tracing costs more than finding, so only the best candidate and those of about one chance in 20 are kept.
LEAST_SCORE = 0.03
# Step 3's rounds: the shifts tried, in pixels of a level, and the changes of log size + i roll.
_NUDGES = grid(np.arange(-1, 2), np.arange(-1, 2)).ravel()
SEARCH = (
    # The first reaches far enough to leave the brows, if they were taken for eyes.
    (
        2 * grid(np.arange(-1, 2), np.arange(-2, 4)).ravel(),
        0.11 * grid(np.arange(-2, 3), 1.3 * np.arange(-1, 2)).ravel(),
    ),
    *((shift * _NUDGES, shift / 16 * _NUDGES) for shift in (1.2, 0.8, 0.4)),
)
# For each curve: the centre of its view in the face's frame, its pixels to the eye distance, and its side.
VIEWS = {"lids": (0, 96, 96), "nose": (0.5j, 72, 96), "jaw": (0.9j, 48, 160)}


class Tin(SkinFinder):
    """Finds a face from its skin, mouth and eyes, then traces the irises, lids, lips, nose and jaw.

    Tin, "Robust algorithm for face detection in color images", IJMECS 2012. The paper gives no thresholds,
    so training learns the weight of each check, the usual shapes, and which edges each curve follows.
    Departures: the eigenface error is set against that of an eigenspace of false candidates; the lids and the
    nose deform as the jaw does; and only colours redder than the skin can widen the lips.

    Landmarks are the irises, the base of the nose and the mouth's corners. Left and right are the image's.
    """

    def __init__(self, skin: SkinModel, **settings: float) -> None:
        super().__init__(skin, **settings)
        self.faces = PartDensities(1)
        self.pupils = nn.Buffer(torch.zeros(2, 2))
        """Where they lie in step 3's window, in face sizes from its centre."""
        self.lids, self.nose, self.jaw = EdgeCurve(), EdgeCurve(), EdgeCurve()

    def propose(self, level: np.ndarray) -> Proposals | None:
        if (groups := feature_groups(level)) is None:
            return None
        likeness = self.faces.log_ratios(windows(grey_and_skin(level)[0], groups.centres, groups.spans))[0]
        return groups._replace(measurements=np.column_stack([likeness, groups.measurements]))

    def find(self, images: Sequence[np.ndarray], search: Search) -> list[Detections]:
        results = []
        for pixels, found in zip(images, super().find(images, search), strict=True):
            found = finish(found, pixels.shape, 0, search)
            found = found.take(np.flatnonzero((found.scores >= LEAST_SCORE) | (np.arange(len(found)) == 0)))
            traced = [self.trace(pixels, self.settle(pixels, box)) for box in found.boxes]
            found.landmarks = as_points(
                np.array([_landmarks(face) for face in traced], np.complex64).reshape(-1, 5)
            )
            found.contours = [
                {name: as_points(curve.astype(np.complex64)) for name, curve in face.items()}
                for face in traced
            ]
            results.append(found)
        return results

    def settle(self, pixels: np.ndarray, box: np.ndarray) -> Frame:
        """Step 3: the place, size and roll near a box with the least eigenface error."""
        size = box_sizes(box[None])[0] / BOX_SIZE
        corner = box_centres(box[None])[0] + size * np.array([-1, BOX_LIFT - 1])
        grey = cut(pixels, corner, FACE / size, (2 * FACE, 2 * FACE)) @ np.array(
            [0.299, 0.587, 0.114], np.float32
        )
        centre, span = FACE * (1 + 1j), complex(FACE)
        for shifts, zooms in SEARCH:
            centres, spans = (centre + shifts).repeat(len(zooms)), np.tile(span * np.exp(zooms), len(shifts))
            best = self.faces.log_ratios(windows(grey, centres, spans))[0].argmax()
            centre, span = centres[best], spans[best]
        return Frame(complex(*corner) + centre * size / FACE, span * size / FACE, 1j * span * size / FACE)

    def trace(self, pixels: np.ndarray, window: Frame) -> dict[str, np.ndarray]:
        """Steps 4 to 7: each contour as complex pixels."""
        irises = []
        for eye in eye_frames(Frame.of_eyes(*window.to_image(as_complex(array(self.pupils))))):
            centre, radius = eyes.find_iris(eye.view(pixels, eyes.SCALE, eyes.SIDE))
            irises.append(eye.to_image(centre + radius * eyes.RIM))
        frame = Frame.of_eyes(*(iris.mean() for iris in irises))
        mouth = frame.around(1j * MOUTH_DROP)
        outline = mouth.to_image(lips.trace_lips(mouth.view(pixels, lips.SCALE, lips.SIDE)))

        def follow(name: str, own: Frame) -> np.ndarray:
            own, view = curve_view(name, own, pixels)
            return own.to_image(getattr(self, name).trace(view))

        left, right = (follow("lids", eye) for eye in eye_frames(frame))
        face = frame.with_mouth(outline.mean())
        return {
            "left_eye": left,
            "right_eye": right,
            "left_iris": irises[0],
            "right_iris": irises[1],
            "lips": outline,
            "nose": follow("nose", face),
            "jaw": follow("jaw", face),
        }

    def fields(self) -> Tensor:
        return self.faces.tiles(WINDOW.shape[0], WINDOW.shape[1], modes=15)


def eye_frames(face: Frame) -> tuple[Frame, Frame]:
    """The right eye's is mirrored, so that one model serves both."""
    return face.around(-0.5), face.mirrored().around(-0.5)


def curve_view(name: str, frame: Frame, pixels: np.ndarray) -> tuple[Frame, View]:
    centre, scale, side = VIEWS[name]
    frame = frame.around(centre)
    return frame, tones(frame.view(pixels, scale, side))


def _landmarks(face: dict[str, np.ndarray]) -> list[complex]:
    nose, mouth = face["nose"], face["lips"]
    return [
        face["left_iris"].mean(),
        face["right_iris"].mean(),
        nose[len(nose) // 2],
        mouth[len(mouth) // 2],
        mouth[0],
    ]
