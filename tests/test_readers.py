import json
import math
import shutil
import unicodedata
from pathlib import Path
from xml.sax.saxutils import escape, quoteattr

import numpy as np
import pytest
from PIL import Image

from fdtrain import InputError, read_dataset
from fdtrain.data.readers import text

WIDTH, HEIGHT = 200, 120
BOX = [20, 10, 60, 70]


def put(path, content=None):
    """A file of this text or JSON; with no content, a photo."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if content is None:
        Image.new("L", (WIDTH, HEIGHT)).save(path)
    else:
        path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
    return path


def read(path=".", **options):
    records = read_dataset(path, **options)
    assert all(record.image.is_file() for record in records)
    return {record.image.name: record.boxes.astype(float).round(2).tolist() for record in records}


def sized(box):
    return [box[0], box[1], box[2] - box[0], box[3] - box[1]]


def joined(values, between=" "):
    return between.join(map(str, values))


def coco(labels, path="annotations/instances_default.json", prefix=""):
    images = [{"id": n, "file_name": prefix + name, "width": 1, "height": 1} for n, name in enumerate(labels)]
    boxes = [(n, box) for n, own in enumerate(labels.values()) for box in own]
    annotations = [{"image_id": n, "category_id": 1, "bbox": sized(box)} for n, box in boxes]
    # Roboflow adds a parent class that has no boxes.
    categories = [{"id": 0, "name": "things"}, {"id": 1, "name": "face"}]
    return put(path, {"images": images, "annotations": annotations, "categories": categories})


def label_studio(labels):
    def region(box):
        shares = np.array(sized(box)) / [WIDTH, HEIGHT, WIDTH, HEIGHT] * 100
        value = dict(zip(["x", "y", "width", "height"], shares, strict=True)) | {"rectanglelabels": ["face"]}
        return {"type": "rectanglelabels", "original_width": WIDTH, "original_height": HEIGHT, "value": value}

    tasks = [
        {
            "data": {"image": f"/data/upload/3/0a1b2c3d-{name}"},
            "annotations": [{"result": [*map(region, own)]}],
        }
        for name, own in labels.items()
    ]
    return put("project-3.json", tasks)


def voc_object(box, name="face", difficult=0):
    corners = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    corners = corners.format(box[0] + 1, box[1] + 1, *box[2:])
    return f"<object><name>{name}</name><difficult>{difficult}</difficult><bndbox>{corners}</bndbox></object>"


def voc(labels):
    for name, own in labels.items():
        body = f"<filename>{escape(name)}</filename>{joined(map(voc_object, own))}"
        put(f"Annotations/{Path(name).stem}.xml", f"<annotation>{body}</annotation>")
    return "Annotations"


def dlib(labels):
    box = "<box left='{}' top='{}' width='{}' height='{}'/>"
    images = (
        f"<image file={quoteattr('images/' + name)}>{joined(box.format(*sized(b)) for b in own)}</image>"
        for name, own in labels.items()
    )
    head = "<?xml version='1.0' encoding='ISO-8859-1'?>"
    return put("training.xml", f"{head}<dataset><images>{joined(images)}</images></dataset>")


def cvat(labels):
    box = "<box label='face' xtl='{}' ytl='{}' xbr='{}' ybr='{}'/>"
    images = (
        f"<image name={quoteattr(name)}>{joined(box.format(*b) for b in own)}</image>"
        for name, own in labels.items()
    )
    return put("annotations.xml", f"<annotations><version>1.1</version>{joined(images)}</annotations>")


def yolo(labels, folder="labels"):
    for name, own in labels.items():
        rows = [[(b[0] + b[2]) / 2, (b[1] + b[3]) / 2, *sized(b)[2:]] for b in own]
        if rows:
            lines = (f"0 {joined(row / np.array([WIDTH, HEIGHT] * 2))}\r\n" for row in rows)
            put(f"{folder}/{Path(name).stem}.txt", joined(lines, ""))
    return put("data.yaml", "path: /elsewhere\ntrain: images\nnames: [face]\n")


def opencv(labels):
    rows = (
        f"images\\{n} {len(own)} {joined(map(joined, map(sized, own)))}" for n, own in labels.items() if own
    )
    put("bg.txt", joined((f"images/{name}" for name, own in labels.items() if not own), "\r\n"))
    return put("info.dat", joined(rows, "\r\n"))


def fddb(labels):
    def ellipse(box):
        x, y, width, height = sized(box)
        return f"{height / 2} {width / 2} {math.pi / 2} {x + width / 2} {y + height / 2}  1\n"

    blocks = (f"{Path(n).stem}\n{len(own)}\n{joined(map(ellipse, own), '')}" for n, own in labels.items())
    return put("FDDB-folds/FDDB-fold-01-ellipseList.txt", joined(blocks, ""))


def wider(labels):
    rows = {n: [[*sized(b), *[0] * 6] for b in own] or [[0] * 10] for n, own in labels.items()}
    blocks = (joined([n, len(own), *map(joined, rows[n])], "\n") for n, own in labels.items())
    return put("wider_face_split/wider_face_val_bbx_gt.txt", joined(blocks, "\n"))


def table(labels, header="image,x1,y1,x2,y2", convert=list):
    cells = {name: [*map(convert, own)] or [[""] * 4] for name, own in labels.items()}
    rows = (f'"images/{name}",{joined(row, ",")}' for name in labels for row in cells[name])
    return put("labels.csv", "\ufeff" + joined([header, *rows], "\r\n"))


def sized_table(labels):
    return table(labels, "Image,X,Y,Width,Height", sized)


WRITERS = [coco, label_studio, voc, dlib, cvat, yolo, opencv, fddb, wider, table, sized_table]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    (tmp_path / "sét").mkdir()
    monkeypatch.chdir(tmp_path / "sét")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("write", WRITERS)
def test_the_same_labels_in_any_format_give_the_same_boxes(write, seed, tmp_path, monkeypatch):
    rng = np.random.default_rng(seed)
    labels = {}
    for name, count in zip(["a.jpg", "顔 é & 2.JPG", "b.1.png", "7.webp"], rng.permutation(4), strict=True):
        corners = rng.integers(0, 240, (count, 2)) / 4
        labels[name] = np.hstack([corners, corners + rng.integers(40, 240, (count, 2)) / 4]).tolist()
        put(f"images/{name}")
    path, folder = Path(write(labels)), Path.cwd()
    assert read(".") == read(path) == labels
    monkeypatch.chdir(tmp_path)
    assert read(folder) == read(folder.name / path) == labels
    assert read(shutil.make_archive("export", "zip", tmp_path, folder.name)) == labels


def test_a_refusal_names_the_archive_and_not_its_unpacked_copy(tmp_path):
    put("a.jpg"), coco({"a.jpg": [BOX]})
    archive = shutil.make_archive(str(tmp_path / "export"), "zip")
    with pytest.raises(InputError) as refusal:
        read_dataset(archive, label="helmet")
    assert str(refusal.value).startswith(f"{archive} has no class")


def test_label_studio_regions_are_read_or_refused_but_never_dropped():
    def labelled(*regions):
        sizes = {"original_width": 200, "original_height": 100}
        results = [{"type": kind, "value": value | {kind: ["face"]}} | sizes for kind, value in regions]
        return put("tasks.json", [{"data": {"image": "a.jpg"}, "annotations": [{"result": results}]}])

    put("a.jpg")
    ellipse = {"x": 50, "y": 50, "radiusX": 10, "radiusY": 5, "rotation": 90}
    [record] = read_dataset(labelled(("ellipselabels", ellipse), ("choices", {})))
    np.testing.assert_allclose(record.boxes, [[95, 30, 105, 70]], atol=1e-4)
    with pytest.raises(InputError, match=r"a\.jpg.*brushlabels"):
        read_dataset(labelled(("brushlabels", {"rle": [0]})))


@pytest.mark.parametrize("write", WRITERS)
def test_damaged_labels_are_read_or_refused_and_never_crash(write):
    put("images/a.jpg"), put("images/b.jpg")
    path = write({"a.jpg": [BOX, [1, 2, 30, 40]], "b.jpg": []})
    rng = np.random.default_rng(0)
    for file in [file for file in Path().rglob("*.*") if file.suffix != ".jpg"]:
        whole = file.read_bytes()
        for _ in range(40):
            at, junk = (
                rng.integers(len(whole)),
                rng.choice(["", "-", "nan", "1e99", '"', "\n", "[]", " 3 ", "\0 "]),
            )
            file.write_bytes(whole[:at] + junk.encode() + whole[at + rng.choice([0, 1, 4, 999]) :])
            try:
                assert all(np.isfinite(record.boxes).all() for record in read_dataset(path))
            except InputError as error:
                assert "\n" not in str(error)
        file.write_bytes(whole)


@pytest.mark.parametrize(
    "name",
    [
        "a é.jpg",
        "C:\\Users\\x\\A É.JPG",
        "../../label-studio/media/upload/1/9f8e7d6c-a%20%C3%A9.jpg",
        "/data/local-files/?d=photos/a%20%C3%A9.jpg",
        unicodedata.normalize("NFD", "default/a é.jpg"),
    ],
)
def test_an_image_is_found_from_another_machines_path(name):
    put("images/default/a é.jpg")
    assert read(coco({name: [BOX]})) == {"a é.jpg": [BOX]}


def test_a_namesake_in_another_folder_is_another_photo():
    put("pics/2002/08/11/big/img_1.jpg"), put("pics/2003/08/11/big/img_1.jpg"), put("pics/2003/big/img_2.jpg")
    found, lost = read_dataset(coco({"2002/08/11/big/img_1": [BOX], "2002/08/11/big/img_2": [BOX]}))
    assert (found.image, lost.image.exists()) == (Path("pics/2002/08/11/big/img_1.jpg"), False)
    with pytest.raises(InputError, match=r"2002.* or .*2003"):
        read_dataset(coco({"img_1.jpg": [BOX]}))


def roles(path="."):
    return {record.image.as_posix(): record.role for record in read_dataset(path)}


def test_roboflows_parts_are_kept():
    for part in ("train", "valid", "test"):
        put(f"{part}/a.jpg"), coco({"a.jpg": [BOX]}, f"{part}/_annotations.coco.json")
    put("README.roboflow.txt", "Exported on 1 2 3")
    assert roles() == {"train/a.jpg": "train", "valid/a.jpg": "validation", "test/a.jpg": "test"}
    assert roles("test") == {"test/a.jpg": "any"}


def test_cvats_parts_find_their_own_images():
    for part in ("Train", "Validation"):
        put(f"images/{part}/a.jpg"), coco({"a.jpg": [BOX]}, f"annotations/instances_{part}.json")
    assert roles() == {"images/Train/a.jpg": "train", "images/Validation/a.jpg": "validation"}


def test_vocs_lists_give_the_parts_and_its_masks_are_not_photos():
    for stem, part in (("a", "train"), ("test_drive", "val")):
        put(f"JPEGImages/{stem}.jpg"), put(f"SegmentationClass/{stem}.png"), voc({f"{stem}.jpg": [BOX]})
        put(f"ImageSets/Main/{part}.txt", stem), put(f"ImageSets/Main/face_{part}.txt", f"{stem}  0")
    assert roles() == {"JPEGImages/a.jpg": "train", "JPEGImages/test_drive.jpg": "validation"}


def test_yolo_is_read_from_either_tree_and_beside_its_images():
    put("images/train/a.jpg"), yolo({"a.jpg": [BOX]}, "labels/train")
    put("obj_train_data/b.jpg"), yolo({"b.jpg": [BOX]}, "obj_train_data")
    assert read("images/train") == read("labels") == {"a.jpg": [BOX]}
    assert read("obj_train_data", label="face") == {"b.jpg": [BOX]}


def test_yolo_fractions_are_of_the_upright_photo_and_a_polygon_gives_its_bounds():
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("L", (HEIGHT, WIDTH)).save("a.jpg", exif=exif)
    put("a.txt", "0 0.1 0.5 0.3 0.25 0.2 0.75")
    assert read() == {"a.jpg": [[20, 30, 60, 90]]}


def test_with_several_classes_one_must_be_named():
    put("a.jpg")
    objects = voc_object(BOX, "cat") + voc_object([1, 2, 30, 40], "dog") + voc_object([5, 5, 9, 9], "cat", 1)
    put("a.xml", f"<annotation>{objects}</annotation>")
    for label in (None, "cow"):
        with pytest.raises(InputError, match=r"--label.*'cat' \(1\), 'dog' \(1\)"):
            read_dataset(".", label=label)
    [cats], [dogs] = read_dataset(".", label="cat"), read_dataset(".", label="dog")
    assert (cats.boxes.tolist(), cats.ignored.tolist()) == ([BOX], [[5, 5, 9, 9]])
    assert (dogs.boxes.tolist(), dogs.ignored.shape) == ([[1, 2, 30, 40]], (0, 4))


def test_a_class_typed_in_two_ways_is_one_class():
    (
        put("a.jpg"),
        put("a.csv", "image,x1,y1,x2,y2,class\na.jpg,20,10,60,70,Café\na.jpg,20,10,60,70,cafe\u0301"),
    )
    assert read() == read(label="CAFÉ") == {"a.jpg": [BOX, BOX]}


def test_a_home_made_voc_file_may_count_from_zero():
    put("a.jpg"), put("a.xml", f"<annotation>{voc_object([-1, 4.5, 30, 40])}</annotation>")
    assert read() == {"a.jpg": [[0, 4.5, 30, 40]]}


def test_coco_crowds_outlines_and_turned_boxes():
    annotations = [
        {"image_id": 1, "bbox": [0, 0, 9, 9], "iscrowd": 1},
        {"image_id": "1", "bbox": [], "segmentation": [[20, 10, 60, 30, 40, 70]]},
        {"image_id": 1.0, "bbox": [10, 20, 60, 40], "attributes": {"rotation": 90}},
    ]
    put("a.json", {"images": [{"id": 1, "file_name": put("a.jpg").name}], "annotations": annotations})
    assert read() == {"a.jpg": [BOX, BOX]}
    assert read_dataset(".")[0].ignored.tolist() == [[0, 0, 9, 9]]


def test_wider_drops_empty_boxes_and_ignores_invalid_ones():
    put("WIDER_val/images/a.jpg")
    rows = "a.jpg\n3\n20 10 40 60 0 0 0 0 0 0\n5 5 0 9 0 0 0 0 0 0\n1 1 9 9 0 0 0 1 0 0\n"
    put("wider_face_split/wider_face_val_bbx_gt.txt", rows)
    put("wider_face_split/wider_face_train_bbx_gt.txt", rows.replace("a.jpg", "b.jpg"))
    [record] = read_dataset(".")
    assert (record.boxes.tolist(), record.ignored.tolist(), record.role) == ([BOX], [[1, 1, 10, 10]], "any")
    put("WIDER_train/images/b.jpg")
    assert [record.role for record in read_dataset(".")] == ["train", "validation"]


def test_an_ellipses_box_is_the_bounds_of_its_outline():
    put("a.jpg"), put("fold.txt", "a\n1\n40 25 1.1 100 60  1\n")
    turns = np.linspace(0, 2 * np.pi, 9999)
    outline = 100 + 60j + np.exp(1.1j) * (40 * np.cos(turns) + 25j * np.sin(turns))
    bounds = [outline.real.min(), outline.imag.min(), outline.real.max(), outline.imag.max()]
    assert read()["a.jpg"] == [pytest.approx(bounds, abs=0.01)]


@pytest.mark.parametrize("count", [5, 68])
def test_pts_files_and_dlibs_parts_give_the_same_landmarks(count):
    pixels = np.random.default_rng(0).integers(10, 100, (count, 2))
    (
        put("pts/a.png"),
        put(
            "pts/a.pts",
            joined(["version: 1", f"n_points:  {count}", "{", *map(joined, pixels + 1), "}"], "\r\n"),
        ),
    )
    parts = joined(f"<part name='{n}' x='{x}' y='{y}'/>" for n, (x, y) in reversed([*enumerate(pixels)]))
    image = f"<image file='pts/a.png'><box top='1' left='1' width='9' height='9'>{parts}</box></image>"
    for path in ("pts", ".", put("a.xml", f"<dataset><images>{image}</images></dataset>")):
        [record] = read_dataset(path)
        assert (record.image, record.landmarks.tolist()) == (Path("pts/a.png"), [(pixels + 0.5).tolist()])
        if count == 68:
            assert record.keypoints[0, 0] == pytest.approx(pixels[36:42].mean(axis=0) + 0.5)


@pytest.mark.parametrize(
    "content",
    [
        "My labels;;;;\n\nimage;x1;y1;x2;y2\na.jpg;20,0;10;60;70\n;;;;\n",
        "filename,width,height,class,xmin,ymin,xmax,ymax\na.jpg,200,120,face,20,10,60,70",
        "image,x1,y1,x2,y2\na.jpg,20.000,10.000,60.000,70.000",
        "y\tx\theight\twidth\tFile Name\r10\t20\t60\t40\ta.jpg\r",
    ],
)
def test_a_spreadsheets_csv(content):
    put("a.jpg")
    assert read(put("a.csv", content)) == {"a.jpg": [BOX]}


def test_detections_lying_in_a_set_are_not_its_labels():
    put("non-face/1.png"), put("sources.csv", "image,x1,y1,x2,y2,score\nnon-face/1.png,20,10,60,70,0.9")
    assert (read(), read("sources.csv")) == ({"1.png": []}, {"1.png": [BOX]})


def test_ready_cut_windows_are_told_from_unlabelled_photos():
    put("face/a.png"), put("non-face/b.png")
    assert read() == {"a.png": [[0, 0, WIDTH, HEIGHT]], "b.png": []}
    Image.new("L", (640, 480)).save(put("faces/c.png"))
    with pytest.raises(InputError, match="no labels"):
        read_dataset("faces")


def test_two_exports_that_disagree_are_refused():
    put("images/a.jpg"), coco({"a.jpg": [BOX]}), voc({"a.jpg": [BOX]})
    assert read() == {"a.jpg": [BOX]}
    voc({"a.jpg": []})
    with pytest.raises(InputError, match="differently"):
        read_dataset(".")


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("x.xml", '<!DOCTYPE a [<!ENTITY b "c">]><annotation>&b;</annotation>', "entities"),
        ("x.xml", '<!DOCTYPE a [<!ENTITY b SYSTEM "a.jpg">]><annotation>&b;</annotation>', "entities"),
        ("x.xml", "<a>" * 100_000, "nested"),
        ("x.json", "[" * 100_000, "nested"),
        ("x.json", '{"images": [', "not valid JSON"),
        ("x.json", '{"images": [], "annotations": [{"image_id": 4}]}', "image id 4"),
        ("x.csv", "image,x1,y1,x2,y2\na.jpg,1,2,three,4", "line 2: found 'three'"),
        ("x.csv", 'image,x1,y1,x2,y2\na.jpg,1,2,"1,234",4', "thousands"),
        ("x.csv", "image;x1;y1;x2;y2\na.jpg;1;2;1.234;4", "thousands"),
        ("x.csv", "a.jpg,1,2,3,4", "image,x1,y1,x2,y2"),
        ("info.dat", "a.jpg 1 1 2 3 4\na.jpg 2 1 2 3 4", "line 2"),
        ("a.txt", "0 20 10 40 60", "not pixels"),
        ("a.pts", "n_points: 68\n{\n1 2\n", "n_points"),
    ],
    ids=lambda value: value[:12],
)
def test_a_refusal_says_what_is_wrong(name, content, said):
    put("a.jpg"), put(name, content)
    with pytest.raises(InputError, match=said):
        read_dataset(".")


def test_a_file_past_the_limit_is_refused_unread():
    with Path("x.json").open("wb") as file:
        file.truncate(text.MAX_BYTES + 1)
    with pytest.raises(InputError, match=r"x\.json is over 1024 MB"):
        read_dataset("x.json")


@pytest.mark.parametrize(
    ("name", "images", "boxes"),
    [
        ("cmu_mit", 130, 511),
        ("cmu_mit/rotated", 50, 223),
        ("cmu_mit/test-low", 23, 157),
        ("caltech_webfaces", 6616, 9456),
        ("mtfl", 12995, 12995),
        ("london", 102, 102),
        ("cbcl_train.tar.gz", 2429 + 4548, 2429),
    ],
)
def test_the_public_sets_have_their_published_counts(shared_data, name, images, boxes):
    records = read_dataset(shared_data / name)
    assert (len(records), sum(len(record.boxes) for record in records)) == (images, boxes)
