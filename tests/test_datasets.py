import json
import re
from pathlib import Path

import cv2
import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from edge_daemon.detections import NO_HEAD, Detection
from edge_daemon.errors import UserError
from edge_daemon.frames import KINECT2_INTRINSICS
from edge_daemon.training.datasets import read_datasets
from edge_daemon.training.evaluation import Scores
from edge_daemon.training.labels import Example, Label
from edge_daemon.training.networks import pd3net
from tests.parts import cli, refusal

DEPTH_MM = np.full((120, 160), 3200, np.uint16)
BOX = (9.5, 19.5, 59.5, 79.5)
VOC = """<annotation><filename>a.png</filename><object><name>backpack</name><difficult>0</difficult>
<bndbox><xmin>11</xmin><ymin>21</ymin><xmax>60</xmax><ymax>80</ymax></bndbox></object></annotation>"""
COCO_FILE = {
    "images": [{"id": 1, "file_name": "a.png"}],
    "categories": [{"id": 7, "name": "Backpack"}, {"id": 8, "name": "unused"}],
    "annotations": [{"image_id": 1, "category_id": 7, "bbox": [10, 20, 50, 60]}],
}


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        cv2.imwrite(name, content)
    else:
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


def only(path):
    (entry,) = read_datasets([Path(path)])
    return entry.load()


@pytest.mark.parametrize(
    "text",
    [
        VOC,
        VOC.upper(),
        "\n" + VOC.replace("\n", "\r\n\r\n").replace(">backpack<", "> BackPack\n<"),
        VOC.replace(">11<", ">11.0<").replace(">0<", ">false<"),
        VOC.replace("a.png", "C:\\depth\\other.jpg"),
        VOC.encode("utf-8-sig"),
        VOC.encode("utf-16"),
    ],
)
def test_voc_reads_alike_however_it_was_saved(text):
    write("set/annotations/a.XML", text)
    write("set/JPEGImages/A.PNG", DEPTH_MM)
    assert only("set").labels == [Label("backpack", BOX)]


def test_voc_reads_the_papers_8_bit_pictures_but_not_colour():
    write("set/Annotations/a.xml", VOC)
    write("set/JPEGImages/a.jpg", np.full((120, 160, 3), 100, np.uint8))
    assert (only("set").depth_mm == DEPTH_MM).all()
    write("set/JPEGImages/a.jpg", np.full((120, 160, 3), (100, 30, 200), np.uint8))
    assert "a.jpg is a colour picture" in refusal("eval", "set")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (">11<", ">11,5<", "<xmin> is '11,5'"),
        (">11<", ">nan<", "no area"),
        (">60<", ">5<", "swapped"),
        ("backpack", "dog", "'dog' is not one of the classes"),
        ("</object>", "", "mismatched tag"),
    ],
)
def test_a_bad_voc_file_is_named_with_its_cause(old, new, cause):
    write("set/Annotations/a.xml", VOC.replace(old, new))
    write("set/a.png", DEPTH_MM)
    with pytest.raises(UserError, match=f"a.xml.*{re.escape(cause)}"):
        only("set")


def test_coco_gives_the_same_box_as_voc_and_names_what_is_missing():
    write("set/annotations/all.json", json.dumps(COCO_FILE).encode("utf-8-sig"))
    assert "lists a.png" in refusal("eval", "set/annotations/all.json")
    write("set/images/a.png", DEPTH_MM)
    assert only("set/annotations/all.json").labels == [Label("backpack", BOX)]
    write("set/labels.json", json.dumps(COCO_FILE).replace('"category_id": 7', '"category_id": 9'))
    assert "annotation 1 names the id '9'" in refusal("eval", "set")


@pytest.mark.parametrize(("frames", "maps"), [("INPUT", "OUTPUT"), ("imagenes", "gaussianas")])
def test_paired_folders_give_a_head_per_gaussian(frames, maps):
    people = [Label("person", BOX, head) for head in ((40, 50), (52, 50))]
    likelihood, _ = pd3net.targets(Example(DEPTH_MM, KINECT2_INTRINSICS, people))
    write(f"set/{frames}/1.png", cv2.resize(DEPTH_MM, None, fx=2, fy=2))
    write(f"set/{maps}/1.png", (255 * likelihood[0]).astype(np.uint8))
    assert [label.head for label in only("set").labels] == [(80.5, 100.5), (104.5, 100.5)]
    write(f"set/{frames}/2.png", DEPTH_MM)
    assert "2.png has no likelihood map" in refusal("eval", "set")


def test_a_recording_with_only_heads_is_scored_on_heads_and_plotted():
    cli("simulate", "set", "--frames", "4", "--people", "3")
    full = json.loads(cli("eval", "set", "--json").stdout)
    content = json.loads(Path("set/labels.json").read_text())
    for frame in content["frames"].values():
        del frame["objects"]
    write("set/labels.json", json.dumps(content))
    report = json.loads(cli("eval", "set", "--json", "--plot", "chart.png").stdout)
    assert (report["classes"], report["heads"]["labels"]) == ({}, full["heads"]["labels"])
    assert report["heads"]["f1_95"][0] < report["heads"]["f1"] == full["heads"]["f1"]
    assert cv2.imread("chart.png").shape[1] > 1000


@pytest.mark.parametrize("seed", range(3))
def test_average_precision_agrees_with_pycocotools(seed):
    rng, scores, truths, guesses = np.random.default_rng(seed), Scores([0.5] * 8), [], []
    for frame in range(60):
        boxes = np.array([[100 * n, 0, 60, 60] for n in range(4)], "f")
        found = boxes[rng.integers(4, size=5)] + rng.normal(0, 9, (5, 4)).astype("f")
        confidence = np.sort(rng.random(5, "f"))[::-1]
        truths += [{"image_id": frame, "bbox": box} for box in boxes.tolist()]
        guesses += [
            {"image_id": frame, "bbox": box, "score": score, "category_id": 1}
            for box, score in zip(found.tolist(), confidence.tolist(), strict=True)
        ]
        for array in (boxes, found):
            array[:, 2:] += array[:, :2]
        detections = [
            Detection(2, score, box, NO_HEAD, (0, 0, 0)) for score, box in zip(confidence, found, strict=True)
        ]
        scores.add(detections, [Label("box", tuple(box)) for box in boxes])
    truth = COCO()
    notes = [note | {"id": n, "category_id": 1, "area": 3600, "iscrowd": 0} for n, note in enumerate(truths, 1)]
    truth.dataset = {"images": [{"id": n} for n in range(60)], "categories": [{"id": 1}], "annotations": notes}
    truth.createIndex()
    theirs = COCOeval(truth, truth.loadRes(guesses), "bbox")
    theirs.params.iouThrs, theirs.params.recThrs = np.array([0.5]), (np.arange(240) + 0.5) / 240
    theirs.evaluate()
    theirs.accumulate()
    assert 0.2 < scores.report()["map"] < 0.8
    assert scores.boxes["box"].average_precision() == pytest.approx(theirs.eval["precision"][0, :, 0, 0, -1].mean())
