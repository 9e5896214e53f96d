"""A kind that exists only in photometer_daemon.cc goes through everything that imaging does."""

import csv
import io
import json
import subprocess

import numpy as np
import pytest
from astropy.io import fits

import nightjar
import programs
from wire import Wire, as_fits, code_of, gather, star_frame


class PhotometerDaemon(programs.Daemon):
    executable = "nightjard-photometer"


@pytest.fixture
def daemon(tmp_path):
    daemon = PhotometerDaemon(tmp_path / "data")
    yield daemon
    daemon.kill()


def reading(number, **header):
    return star_frame(number, cards=["INSTRUME= 'Photometer'"], **header)


def levels(*numbers):
    return {f"f{n}": pytest.approx(np.frombuffer(reading(n)[1], "<u2").mean()) for n in numbers}


def table(product):
    with fits.open(io.BytesIO(product), checksum=True) as hdus:
        assert hdus["LEVELS"].columns["LEVEL"].unit == "adu"
        return dict(zip(hdus["LEVELS"].data["FRAME"], hdus["LEVELS"].data["LEVEL"]))


def test_submit_subscribe_finish_restart_and_fetch(daemon):
    wire = Wire(daemon)
    answers = wire.submit(map(reading, range(3)))
    assert {answer.result.id: answer.result.figures["level"] for answer in answers} == levels(0, 1, 2)
    [observation] = wire.observations()
    assert (observation.kind, observation.products) == ("photometer", ["levels", "strip_chart"])
    [figure] = wire.describe(observation.id).figures
    assert (figure.name, figure.unit, figure.description) == ("level", "ADU", "The mean of the raw pixels.")

    call = wire.call("Subscribe", observation_id=observation.id, products=True, previews=True)
    sent = (value for kind, value in gather(call) if kind == "product")
    (first, data), (second, _) = next(sent), next(sent)
    assert (first.name, first.collection, first.file_name) == ("levels", "tables", "Trial_R.fits")
    assert (second.name, second.file_name) == ("strip_chart", "Trial_R_strip_chart.fits")
    assert table(data) == levels(0, 1, 2)
    wire.submit([reading(3)])
    grown = next(data for info, data in sent if (info.name, info.stacked_frames) == ("levels", 4))
    assert table(grown) == levels(0, 1, 2, 3)
    call.cancel()

    wire.call("ExcludeFrame", observation_id=observation.id, frame_id="f1")
    assert [info.name for info, _ in wire.finish(observation.id)[2]] == ["levels"]
    finished = {info.name: data for info, data in wire.finish(observation.id, send_products=True)[2]}
    assert table(finished["levels"]) == levels(0, 2, 3)
    assert len(list(daemon.data_dir.glob("stacks/*"))) == 2

    daemon.kill()
    daemon.start()
    wire = Wire(daemon)
    for name, data in finished.items():
        assert wire.fetch("STACK", observation_id=observation.id, name=name)[1] == data
    frames = wire.describe(observation.id).frames
    assert {frame.id: frame.figures["level"] for frame in frames} == levels(0, 1, 2, 3)
    assert [frame.id for frame in frames if frame.excluded] == ["f1"]
    assert code_of(lambda: wire.fetch("STACK", observation_id=observation.id, name="stack")) == "NOT_FOUND"
    assert code_of(lambda: wire.fetch("PREVIEW", observation_id=observation.id)) == "FAILED_PRECONDITION"

    wire.submit([reading(4)])
    programs.wait_until(lambda: not wire.observations()[0].refining)
    assert table(wire.fetch("STACK", observation_id=observation.id)[1]) == levels(0, 2, 3, 4)


def test_kinds_do_not_share_an_observation(daemon):
    wire = Wire(daemon)
    wire.submit([star_frame(0), reading(1), star_frame(2), reading(3)])
    assert [(one.kind, one.frames) for one in wire.observations()] == [("imaging", 2), ("photometer", 2)]
    [answer] = wire.submit([reading(4, observation_id=wire.observations()[0].id)])
    assert "a frame for photometer" in answer.result.reason and answer.error_code != 0


def test_a_daemon_that_lacks_the_kind_still_serves_its_products(daemon):
    wire = Wire(daemon)
    observation = wire.submit([reading(0)])[0].result.observation_id
    finished = wire.stack(observation)
    daemon.stop()
    daemon.executable = "nightjard"
    daemon.start()
    wire = Wire(daemon)
    assert wire.stack(observation) == wire.fetch("STACK", observation_id=observation)[1] == finished
    assert [one.kind for one in wire.observations()] == ["photometer"]


def test_the_clients_the_downloads_and_the_log_carry_its_products_and_figures(daemon, tmp_path):
    with nightjar.Client(daemon.address) as client:
        observation = client.submit(as_fits(reading(0)), id="f0").result().observation_id
        finished = client.finish(observation, products=True)
        chart = finished.products["strip_chart"]
        assert table(finished.stack.data) == levels(0)
        assert client.fetch(observation, name="strip_chart").data == chart.data
    assert [hdu.name for hdu in chart.hdulist()] == ["PRIMARY", "STRIP", "COUNT"]

    daemon.run("fetch", "--product", "strip_chart", "--out", tmp_path)
    assert (tmp_path / "Trial_R_strip_chart.fits").read_bytes() == chart.data
    assert subprocess.run(["fitsverify", "-q", tmp_path / "Trial_R_strip_chart.fits"]).returncode == 0
    assert "it has levels, strip_chart" in daemon.run("fetch", "--product", "chart", expect=1).stderr
    assert daemon.get(f"/download/stack?observation={observation}&product=strip_chart") == chart.data
    [row] = csv.DictReader(daemon.get("/download/log").decode().splitlines())
    assert float(row["level_adu"]) == pytest.approx(levels(0)["f0"].expected, rel=1e-5)
    state = json.loads(daemon.get(f"/page/state?seen=0&generation=0&frames=0&observation={observation}"))
    [plot] = state["kind"]["plots"]
    assert (plot["title"], plot["figures"]) == ("Level, ADU", ["level"])


def test_reduce_writes_and_reports_each_collection(daemon, tmp_path):
    (night := tmp_path / "night").mkdir()
    for frame in star_frame(0), star_frame(1), reading(2):
        as_fits(frame).writeto(night / f"{frame[0]['id']}.fits")
    out = tmp_path / "out"
    report = programs.reduce(out, night, "--server", daemon.address)
    assert {key: [entry["file"] for entry in report[key]] for key in report if key != "frames"} == {
        "stacks": [str(out / "stacks/Trial_R.fits")],
        "spectra": [],
        "mosaics": [],
        "tables": [str(out / "tables/Trial_R.fits")],
        "charts": [str(out / "charts/Trial_R_strip_chart.fits")]}
    assert report["frames"][2]["figures"] == {"level": levels(2)["f2"]}
    assert list(table((out / "tables/Trial_R.fits").read_bytes()).values()) == [levels(2)["f2"]]

    (night / "f2.fits").unlink()
    programs.reduce(out, night, "--server", daemon.address, "--overwrite")
    assert not list(out.glob("tables/*")) and not list(out.glob("charts/*"))
