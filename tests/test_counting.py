from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_daemon.config.site import Line
from edge_daemon.scene.floor import Floor, View
from edge_daemon.scene.lines import LineCounter
from edge_daemon.scene.sightings import Sighting
from edge_daemon.scene.tracks import Tracker
from tests.staging import LENS, LINE, Stage, staged

DESK = {"name": "desk", "polygon": [(0.55, 0.4), (0.7, 0.4), (0.7, 0.6), (0.55, 0.6)]}  # x from 0.43 to 1.7


@given(st.lists(st.sampled_from([1, -1]), max_size=4), st.integers(5, 30), st.floats(0.6, 3), st.floats(-1.4, 1.4))
def test_every_passage_counts_once_at_any_rate_and_occupancy_is_never_negative(ways, fps, speed, y):
    stage, occupancy = Stage(fps).show([]), 0
    for way in ways:
        stage.cross(way, speed=speed, y=y)
        occupancy = max(0, occupancy + way)
    assert stage.directions == ["in" if way > 0 else "out" for way in ways]
    assert (stage.values["door_in_total"], stage.values["occupancy"]) == (ways.count(1), occupancy)
    assert len(stage.details("occupancy_correction")) == occupancy - sum(ways)


@given(st.integers(0, 1000), st.sampled_from([(0, 0.55), (0.6, 0), (None, 0.6)]))
def test_pairs_count_as_two_through_noise_and_dropped_frames(seed, offset):
    rng, stage, (behind, beside) = np.random.default_rng(seed), Stage(15), offset
    for x in np.arange(-2.5, 3, 1.3 / 15):
        if rng.random() < 0.3:
            stage.time_s += 1 / 15
        else:
            pair = np.array([(x, 0), (-x if behind is None else x - behind, beside)]) + rng.normal(0, 0.03, (2, 2))
            stage.show([spot for spot in pair.tolist() if rng.random() > 0.1])
    assert sorted(stage.show([], 2).directions) == ["in", "out" if behind is None else "in"]


@pytest.mark.parametrize("gives", ["boxes", "heads"])
def test_models_with_only_boxes_or_only_heads_count(gives):
    assert Stage().cross(1, gives=gives).directions == ["in"]


def test_walking_round_the_end_of_a_line_does_not_count():
    assert Stage().cross(1, y=2.1).directions == []


def test_a_crossing_has_the_time_of_the_crossing_and_a_height_class():
    stage = Stage().cross(1, height_m=1.1)
    assert stage.events[0].time_s == pytest.approx(2.05, abs=0.1)
    assert stage.events[0].details["height_class"] == "child"


@pytest.mark.parametrize("detected", [True, False])
def test_someone_motionless_for_half_an_hour_stays_counted(detected):
    """Field report 6. It holds even if the network stops seeing them."""
    stage = Stage(5, zones=[DESK]).show([], 6).walk(-2, 1).show([(1, 0)], 3).show([(1, 0)], 1800, detected=detected)
    assert (stage.values["desk_people"], stage.values["desk_occupied"]) == (1, 1)
    assert stage.values["desk_dwell_s"] == pytest.approx(1803, abs=1)
    assert stage.walk(1, -2.6).show([], 2).values["view_people"] == 0
    assert [visit["dwell_s"] for visit in stage.details("zone_visit")] == [pytest.approx(1804, abs=1)]


def test_someone_who_was_there_from_the_start_is_never_learned_as_background():
    assert Stage(5).show([(1, 0, 1.2, "person", 0.55)], 300).values["view_people"] == 1


def test_a_coat_that_the_network_takes_for_a_person_is_not_counted():
    coat = [(1, 0, 1.6, "person", 0.6)]
    assert Stage().show(coat, 8, detected=False).show(coat, 20).values["view_people"] == 0


def test_an_hour_of_flicker_and_stray_detections_gives_nothing():
    """Field report 11."""
    rng, stage = np.random.default_rng(0), Stage(5)
    for n in range(18_000):
        frame, found = staged([(*rng.uniform(-2, 2, 2), 1.7, "person", 0.6)] * (rng.random() < 0.03), n / 5)
        frame.depth_mm[rng.integers(128, size=300), rng.integers(128, size=300)] = rng.choice([0, 900, 7000], 300)
        stage.scene.see(frame, found)
        assert not stage.scene.people
    assert not stage.scene.take_events()


@pytest.mark.parametrize("mode", ["deferred", "immediate"])
def test_a_minute_of_jitter_on_the_line_gives_no_count(mode):
    """Field report 13."""
    stage = Stage(lines=[LINE | {"mode": mode}]).walk(-2, -0.3).walk(-0.3, 0, speed=0.4)
    for x in np.random.default_rng(0).uniform(-0.1, 0.1, 600):
        stage.show([(x, 0)])
    assert stage.walk(0, -2.6).show([], 2).directions == []


def test_changes_of_identity_at_the_line_give_at_most_one_count():
    """Field report 14."""
    stage = Stage().walk(-2, 0.25)
    for x in (0.25, -0.1, 0.1, 0.2, -0.05, 0.25):
        stage.scene.finish()
        stage.show([(x, 0)], 1)
    assert stage.walk(0.25, 2.6).show([], 2).directions == ["in"]


@pytest.mark.parametrize(("mode", "directions"), [("deferred", []), ("immediate", ["in", "out"])])
def test_turning_back_in_the_doorway_adds_nothing(mode, directions):
    """Field report 15."""
    assert Stage(lines=[LINE | {"mode": mode}]).walk(-2, 0.45, -2.6).show([], 2).directions == directions


def entries_from_a_wall(moments):
    """Ten moments a second. Each holds sightings as (metres aside, metres inside, height, strength)."""
    view, frame = View(Floor(2.5, 30, 0), LENS, (128, 128)), staged([], 0)[0]
    spots = {"start": view.point(-1.5, 2.5), "end": view.point(1.5, 2.5), "inside": view.point(0, 2)}
    tracker, counter, crossings = Tracker(), LineCounter(Line(name="door", **spots), view), []
    for n, heads in enumerate([*moments, *[[]] * 20]):
        seen = [Sighting(0, n / 10, "person", s, x, 2.5 - y, z, 2, (64, 64), (), False) for x, y, z, s in heads]
        crossings += map(counter.forget, tracker.update(replace(frame, time_s=n / 10), seen, view))
        crossings += [counter.follow(track, n / 10) for track in tracker.tracks if track.seen_s == n / 10]
    return [crossing.inward for crossing in crossings if crossing]


@pytest.mark.parametrize(("aside_m", "hidden_until_m", "entries"), [(0, 0.2, 2), (0, -1, 2), (0.9, 0.2, 1)])
def test_someone_hidden_behind_another_until_past_the_line_is_counted_once(aside_m, hidden_until_m, entries):
    """Whoever appears beside the first walker was not hidden by them, and may have been inside."""
    moments = [
        [(0, inside_m, 1.7, 1.6), *[(aside_m, inside_m - 0.7, 1.7, 1.6)] * int(inside_m - 0.7 > hidden_until_m)]
        for inside_m in np.arange(-1.5, 1.9, 0.13)
    ]
    assert entries_from_a_wall(moments) == [True] * entries


@pytest.mark.parametrize(("height_m", "exits"), [(1.6, 2), (1, 1)])
def test_someone_who_goes_out_hidden_by_the_next_person_is_counted_and_a_trolley_is_not(height_m, exits):
    moments = [
        [(0, inside_m, 1.8, 1.3), *[(0, inside_m - 0.7, height_m, 1.3)] * int(inside_m > 1)]
        for inside_m in np.arange(2, -1.5, -0.13)
    ]
    assert entries_from_a_wall(moments) == [False] * exits


@pytest.mark.parametrize(("score", "directions"), [(0.64, ["in"]), (0.56, [])])
def test_a_runner_who_is_seen_only_twice_counts_if_seen_clearly(score, directions):
    stage = Stage(fps=6).show([(-0.25, 0, 1.7, "person", score)]).show([(0.25, 0, 1.7, "person", score)])
    assert stage.show([], 2).directions == directions


def test_a_faint_ghost_does_not_take_over_the_head_beside_it():
    tracker, (frame, _), view = Tracker(), staged([], 0), View(Floor(4, 90, 0), LENS, (128, 128))
    for n, (head_x, ghost_x) in enumerate([(0, 0.46)] * 5 + [(0.25, 0.21)]):
        both = (head_x, 1.3), (ghost_x, 0.75)
        seen = [Sighting(0, n / 6, "person", strength, x, 0, 1.7, 2, (64, 64), (), False) for x, strength in both]
        tracker.update(replace(frame, time_s=n / 6), seen, view)
    assert [track.last.strength for track in tracker.tracks if track.confirmed] == [1.3]


@pytest.mark.parametrize(("aside_m", "entries"), [(0.48, 1), (0.9, 2)])
def test_a_faint_head_that_keeps_to_someones_shoulder_is_not_another_person(aside_m, entries):
    stage = Stage()
    for n, x in enumerate(np.arange(-2.2, 2.2, 0.13)):
        stage.show([(x, 0), (x, aside_m, 1.8, "person", 0.45 if n % 4 else 0.52)])
    assert stage.show([], 2).directions == ["in"] * entries


def test_a_reset_is_published_and_leaves_the_totals():
    """Field report 16. test_accuracy.py has its swinging door."""
    stage = Stage().cross(1).cross(1)
    stage.scene.correct_occupancy(0, "schedule", stage.time_s)
    assert stage.show([]).details("occupancy_correction") == [{"reason": "schedule", "previous": 2, "occupancy": 0}]
    assert (stage.values["door_in_total"], stage.values["occupancy"]) == (2, 0)


def test_a_line_at_the_edge_is_named():
    """Field report 17."""
    edge = {"name": "edge", "start": (0.95, 0), "end": (0.95, 1), "inside": (0.99, 0.5)}
    (warning,) = Stage(lines=[LINE, edge]).show([]).scene.warnings
    assert warning.startswith("line 'edge' has too little visible floor")


def alerts(rule, *passages):
    stage = Stage(rules=[rule] if rule else [])
    for way, *carrying in passages:
        stage.cross(way, carrying=carrying)
    return stage.details("alert")


def test_rules_are_off_until_configured():
    assert alerts(None, (1, "gun"), (1, "box"), (-1,), (-1, "backpack")) == []


def test_a_class_that_enters_raises_an_alert():
    raised = alerts({"type": "class_enters", "classes": ["Gun"]}, (1, "box"), (1, "gun"), (-1, "gun"))
    assert raised == [{"rule": "class_enters", "line": "door", "classes": ["gun"]}]


def test_what_is_left_behind_is_reported_once_when_the_room_empties():
    rule = {"type": "left_behind", "classes": ["box", "umbrella"]}
    assert alerts(rule, (1, "box"), (1, "umbrella"), (-1, "umbrella")) == []
    raised = alerts(rule, (1, "box"), (1, "umbrella"), (-1, "umbrella"), (-1,), (1,), (-1,))
    assert raised == [{"rule": "left_behind", "classes": ["box"]}]


def test_departures_are_hinted():
    raised = alerts({"type": "departure_hint"}, (1,), (-1, "backpack"), (-1, "laptop"), (-1,))
    assert [alert["hint"] for alert in raised] == ["gone_for_the_day", "meeting", "short_break"]


def test_over_capacity_alerts_once_per_excess():
    assert [
        a["people"] for a in alerts({"type": "over_capacity", "limit": 1}, (1,), (1,), (1,), (-1,), (-1,), (1,))
    ] == [2, 2]


def test_tailgating_needs_two_entries_close_together():
    stage = Stage(rules=[{"type": "tailgating"}]).cross(1)
    for x in np.arange(-2, 4, 0.13):
        stage.show([(x, 0), (x - 0.91, 0)])
    assert [alert["gap_s"] for alert in stage.details("alert")] == [pytest.approx(0.7, abs=0.05)]


def test_a_covered_sensor_is_blind_not_empty():
    stage = Stage().show([(1, 0)], 2)
    stage.scene.miss(stage.time_s + 1.5, covered=True)
    assert stage.scene.values(stage.time_s)["view_people"] is None
    stage.time_s += 2
    assert [event.type for event in stage.show([]).events] == ["sensor_covered", "sensor_uncovered"]


def test_a_moved_sensor_is_reported_once_and_a_crowd_is_not():
    crowd = [(x, y) for x in np.arange(-2, 2.1, 0.45) for y in np.arange(-2, 2.1, 0.45)]
    stage = Stage(2).show([], 2).show(crowd, 20, detected=False)
    assert not stage.events
    frame, found = staged([], 0)
    tilted = (frame.depth_mm / (1 + 0.15 * np.linspace(-1, 1, 128))[:, None]).astype(np.uint16)
    for second in range(30, 60):
        stage.scene.see(replace(frame, depth_mm=tilted, time_s=second), found)
    assert [event.type for event in stage.scene.take_events()] == ["sensor_moved"]
