"""The detector that every window method is: a pyramid, a scan, and stages that verify what it finds."""

import math
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn

from fdtrain.engine.detections import Detections, squash
from fdtrain.engine.detector import Detector, Search
from fdtrain.engine.hits import CENTRE, COS, EXTENT, EXTRA, IMAGE, SCORE, SIN
from fdtrain.engine.layout import Scales
from fdtrain.engine.pyramid import Pyramid
from fdtrain.engine.scan import scan, verify
from fdtrain.engine.stage import Stage
from fdtrain.engine.threads import engine_threads_only, parallel_map, thread_count
from fdtrain.errors import InputError
from fdtrain.geometry import boxes_around
from fdtrain.images import ImageLike


class WindowDetector(Detector):
    """The first stage scores every window of the pyramid; each later one verifies the survivors.

    `min_size` is the smallest face sought, by default the one that fills the first window unscaled.
    A window may reach `pad` pixels past a level's edge. `even_odds` is the evidence reported as score 0.5.
    """

    def __init__(
        self,
        stages: Sequence[Stage],
        pyramid_step: float = 1.2,
        stride: int = 1,
        min_size: float | None = None,
        pad: int = 0,
        even_odds: float = 10.0,
    ) -> None:
        super().__init__()
        if not stages or not all(isinstance(stage, Stage) for stage in stages):
            raise InputError(
                "stages must list one or more fdtrain.engine.stage.Stage; put each scorer in one"
            )
        if not 0 <= pad < min(stages[0].window) / 2:
            raise InputError(f"pad is {pad}; give 0 or more, and less than half the first window")
        self.stages = cast(list[Stage], nn.ModuleList(stages))
        self.defaults = Search(min_size, None, pyramid_step, stride)
        self.pad, self.even_odds = pad, even_odds
        self.gives_angles = any("angle" in stage.columns for stage in stages)
        self.gives_landmarks = "landmarks" in stages[-1].columns

    def read(self, image: ImageLike) -> Any:
        if isinstance(image, Tensor) and image.is_cuda and image.dtype == torch.uint8 and image.ndim == 2:
            return image
        return super().read(image)

    def fields(self) -> Tensor | None:
        # Earlier stages only reject; the last is the method.
        for stage in reversed(self.stages):
            if picture := getattr(stage.scorer, "fields", None):
                return picture().detach()
            if kernels := getattr(stage.scorer, "filters", None):
                return kernels().detach()[:, None]
        return None

    def scales(self, search: Search) -> Scales:
        first = self.stages[0]
        step = search.pyramid_step or self.defaults.pyramid_step or 1.2
        smallest = search.min_size or self.defaults.min_size or first.size
        if search.max_size and not search.min_size:
            smallest = min(smallest, search.max_size)
        last = first.size / (search.max_size * step) if search.max_size else 0.0
        stride = search.stride or self.defaults.stride or 1
        return Scales(first.window, first.size / smallest, last, step, int(stride), self.pad)

    def find(self, images: Sequence[Any], search: Search) -> list[Detections]:
        scales, device = self.scales(search), self.device
        # Whole images make the cheapest tasks, when there are enough to keep every thread busy.
        threads = thread_count() if device.type == "cpu" else 1
        count = 2 * threads if threads > 1 and len(images) >= 4 * threads else 1
        batches = [images[len(images) * n // count : len(images) * (n + 1) // count] for n in range(count)]

        def run(batch: Sequence[Any]) -> list[Detections]:
            return self.search_pyramid(Pyramid(batch, scales, device), len(batch))

        return [found for part in parallel_map(run, batches, device) for found in part]

    @engine_threads_only()
    def survivors(self, pyramid: Pyramid, stages: Sequence[Stage], slack: float = 0.0) -> Tensor:
        """The hits that pass all of `stages`, the last with its floor lowered by `slack`."""
        stages = list(stages)
        floors = [float(stage.floor) for stage in stages]
        floors[-1] -= slack
        # Up to the first merge, hits go through tile by tile, so that they need never all be held.
        gathering = (n for n, stage in enumerate(stages) if stage.merge is not None or stage.looks > 1)
        streamed = next(gathering, len(stages) - 1)

        def through_streamed(hits: Tensor, outputs: Tensor) -> Tensor:
            hits = stages[0].refine(hits, outputs, floors[0])
            for n in range(1, streamed + 1):
                hits = verify(pyramid, stages[n], hits, floors[n])
            return hits

        hits = scan(pyramid, stages[0], floors[0], through_streamed)
        for n in range(streamed, len(stages)):
            if n > streamed:
                hits = verify(pyramid, stages[n], hits, floors[n])
            for look in range(stages[n].looks):
                if look:
                    hits = verify(pyramid, stages[n], hits, floors[n], again=True)
                if (merge := stages[n].merge) is not None and hits.shape[0]:
                    hits = merge(hits)
                    if self.gives_angles:
                        hits[:, COS:EXTRA] = nn.functional.normalize(hits[:, COS:EXTRA])
        return hits

    def search_pyramid(self, pyramid: Pyramid, images: int) -> list[Detections]:
        """The detections in each of the pyramid's images."""
        table = self.survivors(pyramid, self.stages).cpu().numpy()
        if self.gives_angles:  # the box stays upright, so it trades height for width as the face lies down
            table[:, EXTENT] += table[:, SIN, None] ** 2 * (table[:, EXTENT][:, ::-1] - table[:, EXTENT])
        even_odds = self.even_odds * self._hits_gained(pyramid.scales)
        found = Detections(
            boxes_around(table[:, CENTRE], table[:, EXTENT]), squash(table[:, SCORE], even_odds)
        )
        if self.gives_angles:
            found.angles = np.degrees(np.arctan2(table[:, SIN], table[:, COS]))
        if self.gives_landmarks:
            found.landmarks = table[:, EXTRA:].reshape(len(table), 5, 2)
        if images == 1:
            return [found]
        order = np.argsort(table[:, IMAGE], kind="stable")
        return [
            found.take(rows)
            for rows in np.split(order, np.searchsorted(table[order, IMAGE], range(1, images)))
        ]

    def _hits_gained(self, scales: Scales) -> float:
        """The evidence that a face gathers on this grid over the usual, so that scores keep their sense."""
        merge = next((stage.merge for stage in self.stages if stage.merge is not None), None)
        if merge is None or merge.evidence == "max":
            return 1.0
        usual = self.scales(Search())
        return (usual.stride / scales.stride) ** 2 * math.log(usual.step) / math.log(scales.step)
