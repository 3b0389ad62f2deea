"""Turning the many hits around a face into one."""

from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn

from fdtrain.engine.grouping import group
from fdtrain.engine.hits import EXTRA, IMAGE, SCORE, X
from fdtrain.errors import InputError, suggest
from fdtrain.kernels import kernel

EVIDENCE = ("sum", "max", "count")


class Merge(nn.Module):
    """Collapse each group of hits to its mean, weighted by margin, then eliminate overlaps.

    A group is what overlaps its best hit by IoU `iou`, and needs `least` hits (Rowley's threshold heuristic).
    Its score is the `sum` of the margins, their `max` or their `count`; or an ensemble's `arbiter` turns each
    member's summed margins (N, members) into scores (N,), and a group with none above 0 is dropped.
    Last, a group goes if a better one covers more than `overlap` of the smaller of the two.
    """

    def __init__(
        self,
        iou: float = 0.4,
        evidence: str = "sum",
        least: int = 1,
        overlap: float | None = 0.4,
        arbiter: nn.Module | None = None,
    ) -> None:
        super().__init__()
        if evidence not in EVIDENCE:
            raise InputError(f"there is no evidence '{evidence}'; {suggest(str(evidence), EVIDENCE)}")
        self.iou, self.evidence, self.least, self.overlap = float(iou), evidence, least, overlap
        self.arbiter = arbiter

    def forward(self, hits: Tensor) -> Tensor:
        merged = self.collapse(hits)
        if self.arbiter is not None:
            merged[:, SCORE] = self.arbiter(merged[:, EXTRA:])
            merged = merged[merged[:, SCORE] > 0]
        if self.overlap is None:
            return merged
        return merged.index_select(0, group(merged, float(self.overlap), of_smaller=True)[0])

    def collapse(self, hits: Tensor) -> Tensor:
        """One row a group. With an arbiter, the extra columns are sums and not means."""
        leaders, groups = group(hits, self.iou)
        # NumPy takes the same expressions as torch, at a fraction of the cost a call.
        table, best = cast(Any, (hits.numpy(), leaders.numpy()) if hits.is_cpu else (hits, leaders))
        sums = _weighted_sums(hits, groups, len(best), EXTRA if self.arbiter is not None else hits.shape[1])
        totals, counts = sums[:, SCORE], sums[:, IMAGE]
        merged = sums / totals[:, None]
        if self.arbiter is not None:
            merged[:, EXTRA:] = sums[:, EXTRA:]
        merged[:, IMAGE] = table[best, IMAGE]
        if self.evidence == "count":  # the margins only break ties
            merged[:, SCORE] = counts + totals / (totals + counts)
        else:
            merged[:, SCORE] = table[best, SCORE] if self.evidence == "max" else totals
        return torch.as_tensor(merged[counts >= self.least] if self.least > 1 else merged)


def _weighted_sums(hits: Tensor, groups: Tensor, count: int, weighted: int) -> Any:
    """Each group's count, and its columns' sums. Those from X up to `weighted` are weighted by margin."""
    if hits.is_cpu:
        sums = np.zeros((count, hits.shape[1]), np.float32)
        _add_up(np.ascontiguousarray(hits.numpy()), groups.numpy(), weighted, sums)
        return sums
    terms = hits.clone()
    terms[:, IMAGE] = 1
    terms[:, X:weighted] *= hits[:, SCORE, None]
    return terms.new_zeros(count, hits.shape[1]).index_add_(0, groups, terms)


@kernel
def _add_up(hits: np.ndarray, groups: np.ndarray, weighted: int, sums: np.ndarray) -> None:
    for n in range(len(hits)):
        sums[groups[n], IMAGE] += 1
        for column in range(SCORE, hits.shape[1]):
            weight = hits[n, SCORE] if X <= column < weighted else np.float32(1)
            sums[groups[n], column] += hits[n, column] * weight
