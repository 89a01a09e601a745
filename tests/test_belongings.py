import numpy as np
import pytest

from edge_daemon.scene.belongings import carried
from tests.staging import Stage, staged


def test_belongings_are_voted_over_the_track_and_balanced():
    stage = (
        Stage().walk(-2.6, -1, carrying=["box"]).walk(-0.9, -0.7, carrying=["gun"]).walk(-0.6, 2.6, carrying=["box"])
    )
    stage.show([], 2).cross(-1, carrying=["laptop"])
    assert [crossing["carrying"] for crossing in stage.details("crossing")] == [["box"], ["laptop"]]
    assert (stage.values["box_balance"], stage.values["laptop_balance"]) == (1, -1)


def test_an_object_goes_to_its_carrier_and_not_to_a_neighbour_or_passer_by():
    on_a_desk = (0, -0.35, 0.8, "laptop", 0.9)
    stage = Stage().show([on_a_desk], 7)
    for x in np.arange(-1, 2.6, 0.13):
        stage.show([(x, 0, 1.2, "person", 0.9), (x, 0.6), (x + 0.3, 0.6, 1.1, "box", 0.8), on_a_desk])
    assert {c["height_class"]: c["carrying"] for c in stage.details("crossing")} == {"child": [], "adult": ["box"]}


def test_an_object_seen_a_moment_ago_goes_to_who_was_there_then():
    stage, speed_m_s, age_s = Stage(fps=30), 2.4, 0.16
    for time_s in np.arange(0, 2.5, 1 / 30):
        x = speed_m_s * time_s - 2.3
        backpack = (x - 0.2 - speed_m_s * age_s, 0, 1.2, "backpack", 0.8)
        stage.scene.see(*staged([(x, 0), (x - 0.7, 0, 1.2, "person", 0.9), backpack], time_s), time_s - age_s)
    crossings = [event.details for event in stage.scene.take_events() if event.type == "crossing"]
    assert {c["height_class"]: c["carrying"] for c in crossings} == {"adult": ["backpack"], "child": []}


@pytest.mark.parametrize("fps", [6, 30])
def test_one_look_is_one_vote_at_any_frame_rate(fps):
    stage = Stage()
    for step in range(fps // 2):
        x, looked_s = step / fps, step * 6 // fps / 6
        backpack = [(looked_s - 0.2, 0, 1.2, "backpack", 0.5)] * (looked_s == 1 / 6)
        stage.scene.see(*staged([(x, 0), *backpack], step / fps), looked_s)
    assert [track.evidence for track in stage.scene.tracks] == [{"backpack": 1}]


def test_a_backpack_that_outstays_its_wearers_head_is_not_the_followers():
    stage = Stage(fps=6)
    for x in np.arange(-0.3, 2.6, 0.2):
        head, backpack = [(x, 0)] * int(x < 0.6), [(x - 0.3, 0, 1.2, "backpack", 0.8)] * int(x < 1.2)
        stage.show([*head, *backpack, (x - 0.66, 0, 1.3, "person", 0.9)])
    crossings = stage.show([], 2).details("crossing")
    assert {c["height_class"]: c["carrying"] for c in crossings} == {"adult": ["backpack"], "child": []}


@pytest.mark.parametrize(
    ("label", "ahead_m", "height_m", "counts"),
    [
        ("laptop", 0.35, 1.2, True),
        ("laptop", 0.8, 0.9, False),
        ("laptop", 0.15, 1.7, False),
        ("umbrella", 0.1, 0.5, True),
        ("umbrella", -0.35, 0.4, False),
        ("backpack", 0.25, 1.2, True),
    ],
    ids=["held", "on a trolley", "a hat's brim", "at the side", "a heel", "on the chest"],
)
def test_an_object_counts_only_where_people_carry_one(label, ahead_m, height_m, counts):
    stage = Stage()
    for x in np.arange(-2, 2, 0.13):
        stage.show([(x, 0), (x + ahead_m, 0.25, height_m, label, 0.8)])
    assert [crossing["carrying"] for crossing in stage.details("crossing")] == [[label] * counts]


@pytest.mark.parametrize(
    ("label", "ahead_m", "way", "counts"),
    [("backpack", -0.2, 1, True), ("backpack", -0.2, -1, False), ("phone", 0.3, -1, True), ("phone", 0.3, 1, False)],
    ids=["back hidden", "back in view", "hands hidden", "hands in view"],
)
def test_a_glimpse_is_enough_only_for_the_side_that_the_camera_cannot_see(label, ahead_m, way, counts):
    stage = Stage(fps=30)
    for step, x in enumerate(way * np.arange(-0.5, 0.5, 0.04) - 1.6):  # the camera is over x = 0
        stage.show([(x, 0), *[(x + way * ahead_m, 0, 1.2, label, 0.5)] * (step % 4 == 3)])
    assert [carried(track) for track in stage.scene.people] == [[label] * counts]


@pytest.mark.parametrize("head_shows", [False, True])
def test_whoever_is_under_an_open_umbrella_counts_once_though_the_picture_cuts_it(head_shows):
    stage = Stage()
    for step, x in enumerate(np.arange(-1.8, 1.8, 0.13)):
        frame, found = staged([(x, 0, 2, "umbrella", 0.9), *[(x, 0.2)] * (head_shows and step % 4 < 2)], step / 10)
        # A strip of the canopy, 0.9 by 0.3 m.
        found[0] = found[0]._replace(box=np.add(found[0].box, (3, -7, -3, 7)).tolist())
        stage.scene.see(frame, found)
    crossings = [event.details for event in stage.scene.take_events() if event.type == "crossing"]
    assert [(c["direction"], c["height_class"], c["carrying"]) for c in crossings] == [("in", "adult", ["umbrella"])]


def test_an_umbrella_on_a_high_shelf_is_nobody():
    stage = Stage().show([(0.5, 0.5, 1.6, "umbrella", 0.9)], 10)
    assert stage.values["view_people"] == 0
