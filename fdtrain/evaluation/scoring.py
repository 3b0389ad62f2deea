"""Running a detector over a labelled set, and its figures as plain data. Rates and errors are in percent."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from tqdm import tqdm

from fdtrain import registry
from fdtrain.data.records import Record
from fdtrain.engine.detections import Detections
from fdtrain.engine.detector import Detector
from fdtrain.errors import InputError
from fdtrain.evaluation.curves import FALSE_COUNTS, Curve, average_precision, count_faces, detection_curve
from fdtrain.evaluation.landmarks import shape_errors
from fdtrain.evaluation.matching import match, only_clear
from fdtrain.evaluation.portraits import PortraitScore
from fdtrain.geometry import box_iou
from fdtrain.images import load_image

PHOTOS_PER_FALSE_BOX = 7
Figures = dict[str, Any]


@dataclass(eq=False)
class Scan:
    """What one detector found in each image of a set, at any score."""

    name: str
    threshold: float
    records: list[Record] = field(default_factory=list)
    found: list[Detections] = field(default_factory=list)
    seconds: float = 0.0
    """Spent from decoded pixels to boxes."""
    broken: list[InputError] = field(default_factory=list)
    """Why each image that is left out could not be read."""
    refused: list[InputError] = field(default_factory=list)
    """Why the method would not take each sound image, such as a grey one. Their faces count as missed."""

    def where(self, wanted: Sequence[bool]) -> "Scan":
        kept = np.flatnonzero(wanted)
        return Scan(self.name, self.threshold, [self.records[i] for i in kept], [self.found[i] for i in kept])

    def complete(self) -> "Scan":
        """The fully labelled images: only there is an unmatched box known to be false."""
        return self.where([record.complete for record in self.records])

    def subsets(self) -> dict[str, "Scan"]:
        names = sorted({record.subset for record in self.records} - {""})
        return {name: self.where([record.subset == name for record in self.records]) for name in names}

    def parts(self) -> dict[str, "Scan"]:
        """What has a curve of its own: each subset, and the whole, which is "cmu_mit" or else ""."""
        complete = self.complete()
        subsets = complete.subsets()
        whole = {"cmu_mit" if list(subsets) == ["A", "B", "C"] else "": complete} if len(subsets) != 1 else {}
        return {key: part for key, part in (whole | subsets).items() if count_faces(part.records)}

    def curve(self) -> Curve:
        return detection_curve(self.found, self.records)


def scan_set(detector: Detector, records: Sequence[Record], **options: Any) -> Scan:
    """Scan each image once, alone and with no decoding beside it, so that the time is the detector's."""
    if detector.needs_video:
        raise InputError(
            f"{detector.name} needs a video, and a set holds still images; evaluate another model"
        )
    scan = Scan(detector.name, detector.threshold)
    for record in tqdm(records, desc=detector.name, unit=" images", disable=None, delay=1, leave=False):
        found = Detections()
        try:
            pixels = detector.read(record.image)
        except InputError as error:
            if not _is_sound(record):
                scan.broken.append(error)
                continue
            scan.refused.append(error)
        else:
            if not scan.seconds:  # a first call pays for loading and compiling
                detector.detect(pixels, threshold=0, **options)
            start = time.perf_counter()
            found = detector.detect(pixels, threshold=0, **options)
            scan.seconds += time.perf_counter() - start
        scan.records.append(record)
        scan.found.append(found)
    if records and len(scan.records) == len(scan.refused):
        raise (scan.refused + scan.broken)[0]
    return scan


def figures(scan: Scan, false_counts: Sequence[int] = FALSE_COUNTS) -> Figures:
    """Every figure that the labels allow."""
    result = rates(scan, false_counts)
    result |= {"seconds": scan.seconds, "ms_per_image": 1000 * scan.seconds / len(scan.records)}
    if len(subsets := scan.subsets()) > 1:
        result["subsets"] = {name: rates(part, false_counts) for name, part in subsets.items()}
    complete = scan.complete()
    if count_faces(complete.records) and all(record.keypoints is None for record in complete.records):
        result["ap"] = 100 * average_precision(complete.found, complete.records)
    if any(record.clear is not None and record.clear.any() for record in complete.records):
        result["clear"] = _clear_faces(complete)
    if compared := _beside_the_paper(scan):
        result["published"] = compared
    if errors := shape_errors(scan.found, scan.records):
        result["shapes"] = {
            k: {"error": 100 * e.mean, "found": 100 * e.share_found} for k, e in errors.items()
        }
    return result


def rates(scan: Scan, false_counts: Sequence[int]) -> Figures:
    """The rates at these counts of false detections, and at the detector's own threshold. None is unknown."""
    whole, complete = scan.curve(), scan.complete()
    known = whole if len(complete.records) == len(scan.records) else complete.curve()
    return {
        "images": len(scan.records),
        "faces": whole.faces,
        "rates": {str(n): 100 * known.rate_at(n) if known.faces else None for n in false_counts},
        "default": {
            "threshold": scan.threshold,
            "rate": 100 * whole.counts_at(scan.threshold)[0] / whole.faces if whole.faces else None,
            "false": known.counts_at(scan.threshold)[1] if complete.records else None,
        },
    }


def portrait_figures(score: PortraitScore) -> Figures:
    count = len(score.hits)
    return {"portraits": count, "rate": 100 * score.rate, "ms_per_image": 1000 * score.seconds / count}


def _beside_the_paper(scan: Scan) -> list[Figures]:
    return [
        {"set": key, "false": false, "paper": rate, "ours": 100 * part.curve().rate_at(false)}
        for key, part in scan.parts().items()
        for false, rate in registry.published(scan.name, key).items()
    ]


def _clear_faces(scan: Scan) -> Figures:
    records = [only_clear(record) for record in scan.records]
    curve, allowed = detection_curve(scan.found, records), len(records) // PHOTOS_PER_FALSE_BOX
    overlaps = []
    for found, record in zip(scan.found, records, strict=True):
        matches = match(found.boxes, found.scores, record)
        hits = np.flatnonzero((matches >= 0) & (found.scores >= curve.threshold_at(allowed)))
        overlaps += box_iou(found.boxes[hits], record.boxes[matches[hits]]).diagonal().tolist()
    iou = float(np.mean(overlaps)) if overlaps else None
    return {"faces": curve.faces, "false": allowed, "rate": 100 * curve.rate_at(allowed), "iou": iou}


def _is_sound(record: Record) -> bool:
    try:
        load_image(record.image)
    except InputError:
        return False
    return True
