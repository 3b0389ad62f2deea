"""Boxes and face landmarks in NumPy.

A box is x1, y1, x2, y2 in pixels of the upright image; the top-left pixel spans (0, 0) to (1, 1).
Keypoints are (N, 6, 2): the eye on the image's left, the other eye, the nose, and the mouth's left
corner, centre and right corner. NaN marks a point that is not labelled.
"""

import numpy as np

LEFT_EYE, RIGHT_EYE, NOSE, MOUTH_LEFT, MOUTH, MOUTH_RIGHT = range(6)
FIVE_POINTS = [LEFT_EYE, RIGHT_EYE, NOSE, MOUTH_LEFT, MOUTH_RIGHT]

# A brow-to-chin box, in face sizes: its width and height, and how far its centre lies above the face's.
BOX_WIDTH, BOX_HEIGHT, BOX_LIFT = 1.06, 1.38, 0.08
BOX_SIZE = (BOX_WIDTH * BOX_HEIGHT) ** 0.5


def box_centres(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, :2] + boxes[:, 2:]) / 2


def box_extents(boxes: np.ndarray) -> np.ndarray:
    """Widths and heights, (N, 2)."""
    return boxes[:, 2:] - boxes[:, :2]


def box_areas(boxes: np.ndarray) -> np.ndarray:
    return box_extents(boxes).clip(min=0).prod(axis=1)


def box_sizes(boxes: np.ndarray) -> np.ndarray:
    """The square roots of the areas."""
    return np.sqrt(box_areas(boxes))


def boxes_around(centres: np.ndarray, extents: np.ndarray) -> np.ndarray:
    return np.concatenate([centres - extents / 2, centres + extents / 2], axis=1)


def clip_boxes(boxes: np.ndarray, height: int, width: int) -> np.ndarray:
    return np.minimum(np.maximum(boxes, 0), np.array([width, height, width, height], boxes.dtype))


def intersections(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The area that each pair shares, (N, M)."""
    low = np.maximum(first[:, None, :2], second[None, :, :2])
    high = np.minimum(first[:, None, 2:], second[None, :, 2:])
    return (high - low).clip(min=0).prod(axis=2)


def box_iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union of each pair, (N, M)."""
    shared = intersections(first, second)
    return shared / np.maximum(box_areas(first)[:, None] + box_areas(second)[None] - shared, 1e-12)


def points_in_boxes(points: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Whether each point lies in each box, (N, M)."""
    within = (points[:, None] >= boxes[None, :, :2]) & (points[:, None] <= boxes[None, :, 2:])
    return np.asarray(within.all(axis=2))


def _eye_line(keypoints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The eyes' midpoint, and the vector from the left eye to the right."""
    left, right = keypoints[:, LEFT_EYE], keypoints[:, RIGHT_EYE]
    return (left + right) / 2, right - left


def face_centres(keypoints: np.ndarray) -> np.ndarray:
    """Midway between the eyes' midpoint and the mouth's centre."""
    return (_eye_line(keypoints)[0] + keypoints[:, MOUTH]) / 2


def face_sizes(keypoints: np.ndarray) -> np.ndarray:
    """The eye distance plus the distance from the eyes' midpoint to the mouth."""
    middle, across = _eye_line(keypoints)
    return np.linalg.norm(across, axis=1) + np.linalg.norm(keypoints[:, MOUTH] - middle, axis=1)


def face_angles(keypoints: np.ndarray) -> np.ndarray:
    """Roll in degrees counter-clockwise, from the eye line and the line from eyes to mouth together."""
    middle, across = _eye_line(keypoints)
    down = keypoints[:, MOUTH] - middle
    return np.degrees(np.arctan2(down[:, 0] - across[:, 1], across[:, 0] + down[:, 1]))


def face_turns(keypoints: np.ndarray) -> np.ndarray:
    """How far the nose lies to the right of the face's axis, in face sizes: 0.2 is half profile."""
    angles = np.radians(face_angles(keypoints))
    offset = keypoints[:, NOSE] - face_centres(keypoints)
    sideways = offset[:, 0] * np.cos(angles) - offset[:, 1] * np.sin(angles)
    return np.nan_to_num(sideways / np.maximum(face_sizes(keypoints), 1e-6))


def boxes_from_keypoints(keypoints: np.ndarray) -> np.ndarray:
    """Brow-to-chin boxes, in the manner of WIDER's labels."""
    middle, _ = _eye_line(keypoints)
    # A turn brings the eyes together but leaves the head as tall, and moves the features off its centre.
    sizes = np.maximum(face_sizes(keypoints), 1.85 * np.linalg.norm(keypoints[:, MOUTH] - middle, axis=1))
    sideways = -0.7 * face_turns(keypoints).clip(-0.3, 0.3)
    angles = np.radians(face_angles(keypoints))
    cos, sin = np.cos(angles), np.sin(angles)
    shift = np.stack([sideways * cos - BOX_LIFT * sin, -sideways * sin - BOX_LIFT * cos], axis=1)
    lying = (BOX_HEIGHT - BOX_WIDTH) * sin**2
    extents = np.stack([BOX_WIDTH + lying, BOX_HEIGHT - lying], axis=1)
    return boxes_around(face_centres(keypoints) + shift * sizes[:, None], extents * sizes[:, None])
