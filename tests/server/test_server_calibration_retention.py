"""Which calibrations --keep-days removes."""

import contextlib
import re
import sqlite3

import pytest

import stored_nights
from daemons import await_housekeeping, calibration_frame, spool_files
from programs import wait_until
from small_nights import calibrations, observe, science, take
from wire import Wire, name_of, same_planes


def held(daemon):
    """The calibration frames in the spool, by their ids less the counter."""
    ids = set()
    for file in spool_files(daemon):
        with contextlib.suppress(FileNotFoundError):
            ids.add(re.search(rb"\nid=([^-\n]*)", file.read_bytes())[1].decode())
    return {name for name in ids if not name.startswith("science")}


def age(daemon, *, young=(), observations=(), limit=("--keep-days", 1)):
    """Restarts it under --keep-days, which these observations and all but `young` calibrations exceed."""
    assert daemon.stop() == 0
    with contextlib.closing(sqlite3.connect(daemon.data_dir / "index.sqlite")) as index, index:
        for number, name in index.execute("SELECT number, id FROM frames WHERE observation = ''").fetchall():
            if name not in young:
                index.execute("UPDATE frames SET received = 0 WHERE number = ?", [number])
        index.executemany("UPDATE observations SET updated = 0 WHERE id = ?", [[o] for o in observations])
    daemon.flags = (*limit, "--grace-seconds", 0)
    daemon.start()
    return Wire(daemon)


def assert_left(daemon, names):
    wait_until(lambda: held(daemon) <= names, "retention")
    await_housekeeping(daemon)
    assert held(daemon) == names


def test_a_kept_observation_keeps_its_calibrations_and_theirs(daemon, capfd):
    wire = Wire(daemon)
    take(wire, calibrations(1, "BIAS", "DARK", "FLAT"))
    take(wire, calibrations(4, "BIAS", "DARK", "FLAT"))  # night 7 needs this flat, which needs the rest
    take(wire, calibrations(7, "BIAS", "DARK", "SKY") + [calibration_frame("BAD_PIXELS", "map7", 7)])
    take(wire, calibrations(20, "BIAS", "DARK", "FLAT", "SKY"))
    take(wire, [calibration_frame("BAD_PIXELS", "map20", 20), calibration_frame("LINEARITY", "cube")])
    observation, stack = observe(wire, science(7), recipe=b"sky.method = 'running'")
    newest = {"bias20", "dark20", "flat20", "sky20", "map20", "cube"}

    wire = age(daemon)
    assert_left(daemon, newest | {"bias4", "dark4", "flat4", "bias7", "dark7", "sky7", "map7"})
    assert same_planes(wire.stack(observation), stack)
    age(daemon, observations=[observation])
    assert_left(daemon, newest)
    assert daemon.stop() == 0
    said = re.findall(r"frames from (\w+)-0\), which .* has replaced, is removed", capfd.readouterr().err)
    assert sorted(said) == "bias1 bias4 bias7 dark1 dark4 dark7 flat1 flat4 sky7".split()


def test_replaced_calibrations_go_for_room_too_but_not_on_the_day_that_they_came(daemon):
    take(Wire(daemon), calibrations(1, "BIAS", "DARK") + calibrations(3, "BIAS") + calibrations(5, "BIAS"))
    age(daemon, young=["bias3-0"], limit=("--keep-gb", 1))
    await_housekeeping(daemon)
    assert held(daemon) == {"bias1", "dark1", "bias3", "bias5"}
    age(daemon, young=["bias3-0"], limit=("--keep-gb", 1e-6))
    assert_left(daemon, {"dark1", "bias3", "bias5"})


def query(daemon, sql, *values):
    with contextlib.closing(sqlite3.connect(daemon.data_dir / "index.sqlite")) as index, index:
        return index.execute(sql, values).fetchall()


def backdate(daemon, observations, nights):
    """Stops it, and has each of its stored nights arrive on its own day."""
    assert daemon.stop() == 0
    for night, ids in zip(nights, observations):
        earlier = (30 - night) * 86400 * 10**9
        query(daemon, "UPDATE frames SET received = received - ? WHERE id LIKE ?", earlier, f"%-{night}-%")
        for one in ids:
            query(daemon, "UPDATE observations SET updated = updated - ? WHERE id = ?", earlier, one)


@pytest.mark.parametrize("busy", [False, True])
def test_no_observation_goes_for_the_room_of_replaced_calibrations(daemon, busy):
    wire = Wire(daemon)
    made = [stored_nights.store_night(wire, night, targets=1, frames=3, each=10)[0] for night in range(8)]
    if busy:
        wire.submit([stored_nights.science(8, 0, 0)])
    backdate(daemon, [[one] for one in made], nights=range(8))
    size = sum(file.stat().st_size for file in daemon.data_dir.rglob("*") if file.is_file())
    daemon.flags = ("--keep-gb", 0.6 * size / 1e9, "--grace-seconds", 0)
    daemon.start()
    wire = Wire(daemon)
    wait_until(lambda: made[2] not in [one.id for one in wire.observations()], "retention")
    wait_until(lambda: busy or daemon.metric("nightjar_spool_bytes") < 0.6 * size, "the calibrations to go")
    for _ in range(2):
        await_housekeeping(daemon)
    assert set(made[-3:]) <= {one.id for one in wire.observations()}
    assert busy or sum(file.stat().st_size for file in spool_files(daemon)) < 0.6 * size


def test_a_nights_calibrations_count_as_room_when_its_last_observation_goes(daemon):
    wire = Wire(daemon)
    made = [stored_nights.store_night(wire, 5 * night, targets=3, frames=3, each=20) for night in range(4)]
    backdate(daemon, made, nights=range(0, 20, 5))
    [(calibrations_in_all,)] = query(daemon, "SELECT sum(size) FROM frames WHERE observation = ''")
    [(in_use,)] = query(daemon, """
        SELECT (SELECT sum(size) FROM frames) + page_size * (page_count - freelist_count)
        FROM pragma_page_size, pragma_page_count, pragma_freelist_count""")
    stacks = sum(file.stat().st_size for file in daemon.data_dir.glob("stacks/*"))
    one_night = (stacks + 0.8 * calibrations_in_all) / 4
    daemon.flags = ("--keep-gb", (in_use + stacks - one_night) / 1e9, "--grace-seconds", 0)
    daemon.start()
    wire = Wire(daemon)
    wait_until(lambda: len(query(daemon, "SELECT 1 FROM frames WHERE id LIKE 'flat%-0-%'")) == 0, "retention")
    await_housekeeping(daemon)
    assert [one.id for one in wire.observations()] == made[1] + made[2] + made[3]


def test_only_a_usable_calibration_of_the_same_kind_replaces_another(daemon):
    wire = Wire(daemon)
    others = {
        "filter": ("FLAT", "FILTER  = 'V'"),
        "exposure": ("DARK", "EXPTIME = 300"),
        "temperature": ("DARK", "CCD-TEMP= -40"),
        "binning": ("BIAS", "XBINNING= 2"),
    }
    take(wire, [calibration_frame(kind, name, 1, [card]) for name, (kind, card) in others.items()])
    take(wire, [calibration_frame("FLAT", "chosen", 1, preferred=True)])
    take(wire, calibrations(1, "BIAS", "DARK", "FLAT") + calibrations(3, "FLAT"))
    take(wire, calibrations(5, "BIAS", "DARK", "FLAT") + calibrations(9, "BIAS", "DARK"))
    [saturated] = wire.submit([calibration_frame("FLAT", "saturated", 9, level=70_000)])
    assert name_of(saturated.result, "status") == "REJECTED"
    # One young frame keeps its whole master.
    age(daemon, young=["flat3-1"])
    for_the_flats = {"bias1", "dark1", "bias5", "dark5"}
    assert_left(daemon, {*others, *for_the_flats, "chosen", "flat3", "flat5", "bias9", "dark9"})


def test_a_damaged_calibration_replaces_nothing(daemon):
    take(Wire(daemon), [calibration_frame("BAD_PIXELS", f"map{night}", night) for night in (1, 3, 5)])
    take(Wire(daemon), calibrations(5, "BIAS"))
    file = spool_files(daemon)[2]
    file.write_bytes(b"\xff\xff" + file.read_bytes()[2:])
    age(daemon)
    assert_left(daemon, {"map3", "map5", "bias5"})


def test_calibrations_go_as_they_age_but_not_beside_an_open_observation(start_daemon):
    daemon = start_daemon("--keep-days", 2 / 86400)
    wire = Wire(daemon)
    observation = wire.submit(science(5))[0].result.observation_id
    take(wire, calibrations(1, "BIAS") + calibrations(5, "BIAS"))
    for _ in range(3):
        await_housekeeping(daemon)
    assert held(daemon) == {"bias1", "bias5"}
    take(wire, calibrations(3, "DARK") + calibrations(5, "DARK"))
    wire.finish(observation)
    assert_left(daemon, {"bias5", "dark5"})


def test_the_master_in_a_stored_product_stays_until_it_is_finished_with_a_better_one(daemon):
    wire = Wire(daemon)
    take(wire, calibrations(1, "FLAT") + calibrations(3, "FLAT"))
    observation, _ = observe(wire, science(7))
    take(wire, calibrations(7, "FLAT"))
    wire = age(daemon)
    assert_left(daemon, {"flat3", "flat7"})
    assert b"flat7-0" in wire.stack(observation)
    assert_left(daemon, {"flat7"})


def test_an_observation_that_cannot_resume_keeps_every_calibration(daemon):
    wire = Wire(daemon)
    take(wire, calibrations(1, "BIAS") + calibrations(5, "BIAS"))
    observe(wire, science(1))
    with contextlib.closing(sqlite3.connect(daemon.data_dir / "index.sqlite")) as index, index:
        index.execute("UPDATE observations SET kind = 'of a newer daemon'")
    age(daemon)
    await_housekeeping(daemon)
    assert_left(daemon, {"bias1", "bias5"})


def test_a_template_stays_until_a_later_one_of_its_filter_covers_it(daemon):
    def template(name, ra, *cards):
        wcs = ["CTYPE1  = 'RA---TAN'", "CTYPE2  = 'DEC--TAN'", f"CRVAL1  = {ra}", "CRVAL2  = 2",
               "CRPIX1  = 48", "CRPIX2  = 48", "CD1_1   = -1E-4", "CD2_2   = 1E-4"]
        return calibration_frame("TEMPLATE", name, 1, [*cards, *wcs], level=100)

    take(Wire(daemon), [template("old", 150), template("beside", 150.005), template("far", 30),
                        template("visual", 150, "FILTER  = 'V'"), template("new", 150)])
    age(daemon)
    assert_left(daemon, {"beside", "far", "visual", "new"})
