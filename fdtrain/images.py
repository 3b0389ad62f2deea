"""The one loader: any file, PIL image, array or tensor becomes upright 8-bit grey or RGB pixels."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, Union

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from fdtrain.errors import InputError, first_line
from fdtrain.files import PathLike, atomic_path
from fdtrain.folders import IMAGE_SUFFIXES

if TYPE_CHECKING:
    from torch import Tensor

ImageLike: TypeAlias = Union[PathLike, Image.Image, np.ndarray, "Tensor"]

# Named, because some of Pillow's other decoders start outside programs.
FORMATS = ("JPEG", "PNG", "GIF", "BMP", "PPM", "TIFF", "WEBP", "JPEG2000", "AVIF")
MAX_PIXELS = 175_000_000
STRIP_PIXELS = 2**18
CHANNELS = (1, 3, 4)
SENSOR_DEPTHS = (8, 10, 12, 14, 16)

# MAX_PIXELS is the guard here. Appended, so that a program's own filter for this warning still wins.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning, append=True)


def load_image(image: ImageLike) -> np.ndarray:
    """Upright uint8 pixels, C-contiguous and writable: (H, W) if stored as grey, else (H, W, 3) RGB.

    An array that is already so comes back itself, not as a copy.
    """
    return _owned(_pixels(image))


def load_grey(image: ImageLike) -> np.ndarray:
    """As `load_image`, but always (H, W)."""
    pixels = _pixels(image, grey=True)
    return _owned(pixels) if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


def load_colour(image: ImageLike, needed_by: str) -> np.ndarray:
    """As `load_image`, but always (H, W, 3). Refuses a grey picture, however it is stored."""
    pixels = load_image(image)
    # A blank frame, such as a video's first, is no sign of a grey camera.
    if pixels.ndim == 2 or (_is_grey(pixels) and pixels.min() < pixels.max()):
        raise InputError(
            f"{_name(image)} is grey, and {needed_by} needs colour; "
            "give a colour photo, or use a method that works on grey, such as rowley"
        )
    return pixels


def image_size(path: PathLike) -> tuple[int, int]:
    """The upright (height, width), from the file's header."""
    return read_header(path)[:2]


def read_header(path: PathLike) -> tuple[int, int, bool]:
    """The upright height and width, and whether an EXIF tag turns or mirrors the stored pixels."""
    with _reading(path), Image.open(path, formats=FORMATS) as image:
        width, height = image.size
        _check_size(height, width, path)
        orientation = _orientation(image)
        # Pillow gives a TIFF's size upright already.
        if image.format != "TIFF" and orientation in (5, 6, 7, 8):
            width, height = height, width
    return height, width, orientation in range(2, 9)


def save_image(image: np.ndarray, path: PathLike) -> None:
    """Write grey or RGB pixels atomically, in the format that the suffix names."""
    if Path(path).suffix.lower() not in IMAGE_SUFFIXES:
        raise InputError(f"{path} has no image suffix; end it in .png or .jpg")
    with atomic_path(path) as scratch:
        Image.fromarray(load_image(image)).save(scratch, quality=92)


def _pixels(image: Any, grey: bool = False) -> np.ndarray:
    """With `grey`, colour is dropped early where that saves work."""
    if isinstance(image, np.ndarray):
        return _from_array(image)
    if isinstance(image, str | os.PathLike):
        with _reading(image), Image.open(image, formats=FORMATS) as opened:
            return _from_pillow(opened, grey)
    if isinstance(image, Image.Image):
        with _reading(image):
            return _from_pillow(image, grey)
    # Whoever holds a tensor has imported torch already.
    if "torch" in sys.modules and isinstance(image, sys.modules["torch"].Tensor):
        return _from_tensor(image)
    raise InputError(f"cannot read a {type(image).__name__} as an image; give a path, PIL image or array")


def _name(image: Any) -> str:
    return str(
        image if isinstance(image, str | os.PathLike) else getattr(image, "filename", "") or "the image"
    )


@contextmanager
def _reading(image: Any) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except FileNotFoundError as error:
        raise InputError(f"{_name(image)} does not exist; check the path") from error
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise _too_large(image) from error
    except UnidentifiedImageError as error:
        raise InputError(f"{_name(image)} is not a readable image; save it as JPEG or PNG") from error
    except Exception as error:  # decoders raise a dozen unrelated types on damaged files
        raise InputError(f"cannot read {_name(image)}: {first_line(error)}; give an intact image") from error


def _too_large(image: Any) -> InputError:
    return InputError(f"{_name(image)} has over {MAX_PIXELS // 10**6} megapixels; shrink it or cut it up")


def _check_size(height: int, width: int, image: Any) -> None:
    if height * width > MAX_PIXELS:
        raise _too_large(image)
    if height * width == 0:
        raise InputError(f"{_name(image)} is {width}x{height} pixels; give one that is not empty")


def _orientation(image: Image.Image) -> int:
    # The base method: PNG's own decodes the whole file to look for a misplaced tag.
    return Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)


def _from_pillow(image: Image.Image, grey: bool) -> np.ndarray:
    _check_size(image.height, image.width, image)
    name = _name(image)
    if _has_deep_colour(image):
        image = _read_deep_colour(image)
    turned = _orientation(image) != 1
    image.load()
    is_large = image.width * image.height > 2 * STRIP_PIXELS
    if grey and is_large and image.mode == "RGB" and not image.has_transparency_data:
        image = _grey_by_strips(image)
    if turned:
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):
        return _from_deep(np.asarray(image), name)
    if image.mode == "F":
        return _from_floats(np.asarray(image), name)
    stored_grey = Image.getmodebase(image.mode) == "L"
    paletted = image.mode in ("P", "PA")
    if image.has_transparency_data:
        pixels = _on_white(np.asarray(image.convert("RGBA")))
    else:
        mode = "L" if stored_grey else "RGB"
        pixels = np.asarray(image if image.mode == mode else image.convert(mode))
    return pixels[..., 0] if pixels.ndim == 3 and (stored_grey or (paletted and _is_grey(pixels))) else pixels


def _grey_by_strips(image: Image.Image) -> Image.Image:
    """Whole copies of a large photo cost more than its decoding. Pillow's grey would round otherwise."""
    pixels, rows = np.empty(image.size[::-1], np.uint8), max(STRIP_PIXELS // image.width, 1)
    for top in range(0, image.height, rows):
        strip = image.crop((0, top, image.width, min(top + rows, image.height)))
        cv2.cvtColor(np.asarray(strip), cv2.COLOR_RGB2GRAY, pixels[top : top + rows])
    grey = Image.fromarray(pixels)
    grey.getexif()[ExifTags.Base.Orientation] = _orientation(image)
    return grey


def _has_deep_colour(image: Any) -> bool:
    """Whether this is an undecoded file with 16 bits to each of several channels."""
    undecoded = image.format in ("PNG", "TIFF") and image.filename and image.tile
    return bool(undecoded) and image.mode.startswith("RGB") and ";16" in str(image.tile[0][3])


def _read_deep_colour(image: Any) -> Image.Image:
    """Pillow keeps only the high byte of such a file, which would leave 12-bit data 16 levels."""
    orientation = _orientation(image)
    image.load()  # for its complaint about a damaged file, where OpenCV would only print one
    deep = cv2.imdecode(np.fromfile(image.filename, np.uint8), cv2.IMREAD_UNCHANGED)
    if deep is None:
        raise InputError(f"cannot read the 16-bit colour of {image.filename}; save it with 8 bits")
    order = cv2.COLOR_BGRA2RGBA if deep.shape[2] == 4 else cv2.COLOR_BGR2RGB
    shallow = Image.fromarray(_from_deep(cv2.cvtColor(deep, order), image.filename))
    if image.format == "PNG":  # OpenCV turns a TIFF itself
        shallow.getexif()[ExifTags.Base.Orientation] = orientation
    return shallow


def _from_tensor(tensor: "Tensor") -> np.ndarray:
    if tensor.ndim == 3 and tensor.shape[0] in CHANNELS:
        if tensor.shape[2] in CHANNELS:
            raise InputError(
                f"a tensor of shape {tuple(tensor.shape)} may be (C, H, W) or (H, W, C); "
                "give it as a NumPy array (H, W, C)"
            )
        tensor = tensor.permute(1, 2, 0)
    return _from_array((tensor.float() if tensor.is_floating_point() else tensor).numpy(force=True))


def _from_array(array: np.ndarray) -> np.ndarray:
    if array.ndim != 2 and (array.ndim != 3 or array.shape[2] not in CHANNELS):
        raise InputError(
            f"the image has shape {array.shape}; give (H, W), (H, W, 3) RGB or (H, W, 4) RGBA, "
            "and several images as a list"
        )
    _check_size(array.shape[0], array.shape[1], array)
    array = np.asarray(array)
    if array.dtype != np.uint8:
        array = _to_bytes(array)
    if array.ndim == 2 or array.shape[2] == 3:
        return array
    return array[..., 0] if array.shape[2] == 1 else _on_white(array)


def _to_bytes(array: np.ndarray) -> np.ndarray:
    kind = array.dtype.kind
    if kind in "bf":
        return _from_floats(array, "the image")
    if kind == "u" and array.itemsize == 2:
        return _from_deep(array, "the image")
    if kind not in "iu":
        raise InputError(f"the image has type {array.dtype}; give uint8, uint16 or floats in [0, 1]")
    if array.min() < 0 or array.max() > 255:
        raise InputError(
            f"the image is {array.dtype} from {array.min()} to {array.max()}; convert it to uint8 or uint16"
        )
    return array.astype(np.uint8)


def _from_floats(array: np.ndarray, name: str) -> np.ndarray:
    low, high = float(array.min()), float(array.max())
    if not np.isfinite([low, high]).all():
        raise InputError(f"{name} holds NaN or infinity; replace those values")
    if low < -0.5 / 255 or high > 255.5 / 255:
        raise InputError(f"{name} holds floats from {low:g} to {high:g}; scale them to [0, 1] or give uint8")
    scaled = np.multiply(array, 255, dtype=np.float32)
    return scaled.round(out=scaled).clip(0, 255, out=scaled).astype(np.uint8)


def _from_deep(array: np.ndarray, name: str) -> np.ndarray:
    """The top 8 of the bits in use: cameras store 10, 12 or 14 bits in 16 and do not say so."""
    if array.min() < 0 or array.max() > 0xFFFF:
        raise InputError(
            f"{name} holds values from {array.min()} to {array.max()}; save it with 8 or 16 bits"
        )
    if array.ndim == 3 and array.shape[2] == 4:
        return np.dstack([_from_deep(array[..., :3], name), _from_deep(array[..., 3], name)])
    used = int(array.max()).bit_length()
    return (array >> (next(depth for depth in SENSOR_DEPTHS if depth >= used) - 8)).astype(np.uint8)


def _on_white(rgba: np.ndarray) -> np.ndarray:
    """What a viewer shows: dropping the alpha would expose the pixels that it hides."""
    rgb = cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB)
    if rgba[..., 3].min() == 255:
        return rgb
    alpha = cv2.cvtColor(rgba[..., 3], cv2.COLOR_GRAY2RGB)
    return cv2.bitwise_not(cv2.multiply(cv2.bitwise_not(rgb), alpha, scale=1 / 255))


def _is_grey(rgb: np.ndarray) -> bool:
    # The sparse sample settles nearly every colour photo at once.
    return all((part[..., 1:] == part[..., :1]).all() for part in (rgb[::16, ::16], rgb))


def _owned(pixels: np.ndarray) -> np.ndarray:
    return pixels if pixels.flags.c_contiguous and pixels.flags.writeable else pixels.copy()
