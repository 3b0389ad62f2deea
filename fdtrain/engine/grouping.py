"""Greedy grouping of overlapping boxes: the primitive under merging and overlap elimination."""

import numpy as np
import torch
from torch import Tensor

from fdtrain.engine.atlas import count_up_to
from fdtrain.engine.hits import CENTRE, EXTENT, IMAGE, SCORE, WIDTH, X
from fdtrain.kernels import kernel

# Wider than any image, so that sorting by x keeps images apart.
_IMAGE_SPACING = 2.0**24
_PAIRS_AT_ONCE = 2**24


def group(hits: Tensor, overlap: float, of_smaller: bool = False) -> tuple[Tensor, Tensor]:
    """Best first, each hit not yet taken leads a group and takes all that overlap it by more than `overlap`.

    Overlap is the shared area over the union, or over the smaller box. Returns the leaders' rows, best first,
    and each hit's group as an index into them.
    """
    if not hits.is_cpu:
        return group_in_torch(hits, overlap, of_smaller)
    table, count = np.ascontiguousarray(hits.numpy()), hits.shape[0]
    keys, indices = np.empty((2, count)), np.empty((3, count), np.int64)
    _sorting_keys(table, keys)
    best_first, by_left = keys.argsort()
    scratch = np.empty((4, count), np.float32), np.empty(count, np.int32)
    found = _group(table, best_first, by_left, overlap, of_smaller, keys, *scratch, indices)
    return torch.from_numpy(indices[0, :found]), torch.from_numpy(indices[1])


@kernel
def _sorting_keys(hits: np.ndarray, keys: np.ndarray) -> None:
    for n in range(len(hits)):
        # The row breaks ties in the bits that a float32 lacks, since a stable sort is many times slower.
        keys[0, n] = (abs(hits[n, SCORE]) + 1e-30) * n * 2.0**-52 - hits[n, SCORE]
        keys[1, n] = hits[n, IMAGE] * _IMAGE_SPACING + hits[n, X] - hits[n, WIDTH] / 2


@kernel
def _group(
    hits: np.ndarray,
    best_first: np.ndarray,
    by_left: np.ndarray,
    overlap: float,
    of_smaller: bool,
    keys: np.ndarray,
    boxes: np.ndarray,
    owners: np.ndarray,
    indices: np.ndarray,
) -> int:
    """Sorted by their left edges, the hits that a leader can overlap are one run, which is vectorised."""
    lefts, leaders, groups, places = keys[0], indices[0], indices[1], indices[2]
    half, widest, found = np.float32(0.5), 0.0, 0
    for place in range(len(hits)):
        row = by_left[place]
        lefts[place], places[row], owners[place] = keys[1, row], place, -1
        for k in range(4):
            boxes[k, place] = hits[row, X + k]
        widest = hits[row, WIDTH] if hits[row, WIDTH] > widest else widest
    # shared > overlap * (area + other area - shared), solved for what is shared
    share = np.float32(overlap if of_smaller else overlap / (1 + overlap))
    for leader in best_first:
        own = places[leader]
        if owners[own] >= 0:
            continue
        owners[own], leaders[found] = found, leader
        x, y, width, height = boxes[0, own], boxes[1, own], boxes[2, own], boxes[3, own]
        behind = widest if of_smaller or widest * overlap < width else width / overlap
        first, area = count_up_to(lefts, lefts[own] - behind), width * height
        for other in range(np.uint64(first), np.uint64(count_up_to(lefts, lefts[own] + width))):
            other_width, other_height = boxes[2, other], boxes[3, other]
            across = _least(
                _least(width, other_width), (width + other_width) * half - abs(x - boxes[0, other])
            )
            down = _least(
                _least(height, other_height), (height + other_height) * half - abs(y - boxes[1, other])
            )
            other_area = other_width * other_height
            enough = share * (_least(area, other_area) if of_smaller else area + other_area)
            taken = (across > 0) & (across * down > enough) & (owners[other] < 0)
            owners[other] = np.int32(found) if taken else owners[other]
        found += 1
    for row in range(len(hits)):
        groups[row] = owners[places[row]]
    return found


@kernel(no_cpython_wrapper=True)
def _least(first: np.float32, second: np.float32) -> np.float32:
    return first if first < second else second


def group_in_torch(hits: Tensor, overlap: float, of_smaller: bool = False) -> tuple[Tensor, Tensor]:
    best_first = hits[:, SCORE].argsort(descending=True, stable=True)
    better, worse = _overlapping_pairs(hits[best_first], overlap, of_smaller)
    # Leaders are the hits that no better leader overlaps. Iterating that rule settles on the greedy answer.
    leads = torch.ones(len(hits), dtype=torch.bool, device=hits.device)
    while not torch.equal(
        leads, settled := torch.ones_like(leads).index_fill_(0, worse[leads[better]], False)
    ):
        leads = settled
    taken = leads[better]
    leader = torch.arange(len(hits), device=hits.device).scatter_reduce_(
        0, worse[taken], better[taken], "amin"
    )
    return best_first[leads], (leads.cumsum(0) - 1)[leader][best_first.argsort()]


def _overlapping_pairs(hits: Tensor, overlap: float, of_smaller: bool) -> tuple[Tensor, Tensor]:
    """The lower and the higher row of each pair that overlaps enough."""
    lefts, by_left = (hits[:, IMAGE].double() * _IMAGE_SPACING + (hits[:, X] - hits[:, WIDTH] / 2)).sort()
    places = torch.arange(len(hits), device=hits.device)
    partners = (torch.searchsorted(lefts, lefts + hits[by_left, WIDTH]) - places - 1).clamp(min=0)
    pairs = [places.new_empty(2, 0)]
    for part in places.split(max(_PAIRS_AT_ONCE // int(partners.max().clamp(min=1)), 1)) if len(hits) else ():
        counts = partners[part]
        first = part.repeat_interleave(counts)
        nth = torch.arange(len(first), device=hits.device) - (counts.cumsum(0) - counts).repeat_interleave(
            counts
        )
        rows = by_left[torch.stack([first, first + 1 + nth])]
        centres, extents = hits[:, CENTRE][rows], hits[:, EXTENT][rows]
        sides = torch.minimum(extents.amin(0), extents.mean(0) - (centres[0] - centres[1]).abs())
        shared, areas = sides.clamp(min=0).prod(1), extents.prod(2)
        pairs.append(rows[:, shared > overlap * (areas.amin(0) if of_smaller else areas.sum(0) - shared)])
    return torch.cat(pairs, dim=1).aminmax(dim=0)
