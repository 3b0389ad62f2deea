import struct
import zlib

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

from fdtrain import InputError
from fdtrain.folders import find_images
from fdtrain.images import image_size, load_colour, load_grey, load_image

RGB = np.random.default_rng(0).integers(0, 256, (12, 20, 3), np.uint8)
GREY = cv2.cvtColor(RGB, cv2.COLOR_RGB2GRAY)
OPAQUE = np.dstack([RGB, np.full_like(GREY, 255)])
# How a camera stores an upright picture, by EXIF orientation.
STORED = {
    1: RGB,
    2: RGB[:, ::-1],
    3: RGB[::-1, ::-1],
    4: RGB[::-1],
    5: RGB.transpose(1, 0, 2),
    6: np.rot90(RGB),
    7: RGB[::-1, ::-1].transpose(1, 0, 2),
    8: np.rot90(RGB, -1),
}


@pytest.mark.parametrize("suffix", ["png", "tiff", "webp", "JPG"])
@pytest.mark.parametrize("orientation", STORED)
def test_exif_turns_the_pixels_and_the_size(tmp_path, monkeypatch, orientation, suffix):
    monkeypatch.setattr("fdtrain.images.STRIP_PIXELS", 100)  # the path that large photos take
    path, exif = tmp_path / f"é 顔.{suffix}", Image.Exif()
    exif[0x0112] = orientation
    quality = {"JPG": {"quality": 100, "subsampling": 0}, "webp": {"lossless": True}}.get(suffix, {})
    Image.fromarray(STORED[orientation]).save(path, exif=exif, **quality)
    assert image_size(path) == GREY.shape
    for given in (path, str(path), Image.open(path)):
        assert np.array_equal(load_grey(given), load_grey(load_image(given)))
        assert abs(load_image(given).astype(int) - RGB).max() <= (4 if suffix == "JPG" else 0)


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("bits", [10, 12, 14, 16])
@pytest.mark.parametrize("plain", [GREY | 128, RGB], ids=["grey", "colour"])
def test_deep_files_and_arrays_give_the_plain_pixels(tmp_path, plain, bits, suffix):
    deep, path = plain.astype(np.uint16) << (bits - 8), tmp_path / f"é.{suffix}"
    path.write_bytes(cv2.imencode(path.suffix, deep if deep.ndim == 2 else deep[..., ::-1])[1])
    assert np.array_equal(load_image(path), plain) and np.array_equal(load_image(deep), plain)


def test_cmyk_alpha_and_palette_files_give_the_plain_pixels(tmp_path):
    paletted = Image.fromarray(255 - GREY, "P")  # indices that are not the grey levels
    paletted.putpalette(np.repeat(np.arange(255, -1, -1), 3).tolist())
    files = {
        "cmyk.tif": (Image.fromarray(RGB).convert("CMYK"), RGB),
        "alpha.png": (Image.fromarray(OPAQUE), RGB),
        "grey-alpha.png": (Image.fromarray(GREY).convert("LA"), GREY),
        "palette.gif": (paletted, GREY),
        "float.tif": (Image.fromarray(GREY / np.float32(255)), GREY),
    }
    for name, (image, plain) in files.items():
        image.save(tmp_path / name)
        assert np.array_equal(load_image(tmp_path / name), plain), name


def test_transparent_pixels_stay_hidden():
    assert (load_image(np.dstack([RGB, np.zeros_like(GREY)])) == 255).all()


@pytest.mark.parametrize(
    "given",
    [
        RGB / 255,
        (RGB / 255).astype(np.float16),
        RGB.astype(np.int64),
        OPAQUE,
        np.asfortranarray(RGB),
        GREY[..., None],
        torch.from_numpy(RGB).permute(2, 0, 1) / 255,
        torch.from_numpy(GREY),
        Image.fromarray(RGB),
    ],
)
def test_arrays_and_tensors_give_the_plain_pixels(given):
    grey = load_grey(given)
    assert np.array_equal(grey, GREY) and grey.flags.c_contiguous and grey.flags.writeable


@pytest.mark.parametrize(
    ("given", "said"),
    [
        (RGB.astype(float), r"\[0, 1\]"),
        (RGB / 128 - 1, r"\[0, 1\]"),
        (np.full((4, 4), np.nan), "NaN"),
        (RGB.transpose(2, 0, 1), "shape"),
        (RGB[None], "list"),
        (torch.zeros(3, 9, 3), "may be"),
        (RGB[:0], "empty"),
        (RGB.astype(int) * 9, "uint8"),
        (np.broadcast_to(np.uint8(0), (20_000, 20_000)), "megapixels"),
        (None, "NoneType"),
    ],
)
def test_an_ambiguous_array_is_refused(given, said):
    with pytest.raises(InputError, match=said):
        load_image(given)


def test_a_broken_file_is_named(tmp_path):
    Image.fromarray(RGB).resize((200, 200)).save(tmp_path / "whole.jpg")
    whole = (tmp_path / "whole.jpg").read_bytes()
    for name, content in {"cut.jpg": whole[:-900], "empty.png": b"", "page.jpg": b"<html>"}.items():
        (tmp_path / name).write_bytes(content)
        with pytest.raises(InputError, match=name):
            load_grey(tmp_path / name)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_too_many_pixels_are_refused_from_the_header(tmp_path):
    Image.fromarray(GREY).save(tmp_path / "huge.png")
    small = (tmp_path / "huge.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", 16_000, 11_000) + small[24:29]
    (tmp_path / "huge.png").write_bytes(
        small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:]
    )
    with pytest.raises(InputError, match="175 megapixels"):
        load_image(tmp_path / "huge.png")


def test_a_colour_method_refuses_grey_however_it_is_stored():
    for grey in (GREY, np.dstack([GREY] * 3)):
        with pytest.raises(InputError, match="tin needs colour"):
            load_colour(grey, "tin")


def test_a_folder_gives_each_image_once(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "loop").symlink_to(tmp_path)
    for name in ("B.JPEG", "._B.JPEG", "notes.txt", "in/é.webp"):
        (tmp_path / name).touch()
    assert [path.name for path in find_images([tmp_path, tmp_path / "B.JPEG"])] == ["B.JPEG", "é.webp"]
