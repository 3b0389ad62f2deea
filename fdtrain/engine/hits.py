"""The table that carries candidates through the engine: float32 (N, 8 or more), one row a candidate.

One table, not a tensor a field, so that filtering and merging are one operation each.
Places are in pixels of the image. Columns from EXTRA on are the last scorer's landmarks or votes.
"""

import torch
from torch import Tensor

IMAGE, SCORE, X, Y, WIDTH, HEIGHT, COS, SIN, EXTRA = range(9)
CENTRE = slice(X, Y + 1)
EXTENT = slice(WIDTH, HEIGHT + 1)
TURN = slice(COS, SIN + 1)


def corners(hits: Tensor) -> Tensor:
    """Boxes as x1, y1, x2, y2."""
    centres, halves = hits[:, CENTRE], hits[:, EXTENT] / 2
    return torch.cat([centres - halves, centres + halves], dim=1)


def sizes(hits: Tensor) -> Tensor:
    """The square roots of the boxes' areas, (N, 1)."""
    return hits[:, EXTENT].prod(dim=1, keepdim=True).sqrt()


def frames(hits: Tensor, size: float, offset: tuple[float, float]) -> Tensor:
    """Where the window lies, as `crop` takes it, in which each candidate has this `size` and `offset`."""
    axes = hits[:, TURN] * (sizes(hits) / size)
    return torch.cat([hits[:, CENTRE] - turned(hits.new_tensor([[offset]]), axes)[:, 0], axes], dim=1)


def turned(offsets: Tensor, turn: Tensor) -> Tensor:
    """Offsets (N, K, 2) in an upright face's frame, once it is turned counter-clockwise by (cos, sin)."""
    cos, sin = turn[:, 0, None], turn[:, 1, None]
    across, down = offsets[..., 0], offsets[..., 1]
    return torch.stack([across * cos + down * sin, down * cos - across * sin], dim=-1)
