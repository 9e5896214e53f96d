"""Spectra through a daemon: live, across restarts, with exclusions, and under retention."""

import contextlib
import sqlite3

import numpy as np
import pytest
from astropy.io import fits

import nightjar
from daemons import await_housekeeping, spool_files
from programs import reduce, run, wait_until


class SpectralNight:
    def __init__(self, folder, *arguments):
        run("simulate", "--out", folder, "--size", "640x96", "--frames", 3, "--calibrations", 3, *arguments)
        self.folder, files = folder, sorted(folder.glob("*.fits"))
        self.lamps, self.standards, self.science = files[:-5], files[-5:-3], files[-3:]


@pytest.fixture(scope="module")
def spectra(tmp_path_factory):
    return SpectralNight(tmp_path_factory.mktemp("spectra"), "--kind", "longslit", "--dispersion", "minus-y")


def submit(client, files):
    answers = list(client.submit_all(files))
    assert {answer.status for answer in answers} <= {"stacked", "calibration"}, answers
    client.flush()
    return answers


def first_table(product):
    return product.hdulist()["SPECTRUM"].data


def test_a_standard_after_the_target_calibrates_it_and_a_restart_changes_nothing(daemon, spectra, tmp_path):
    with nightjar.Client(daemon.address) as client:
        answers = submit(client, spectra.lamps + spectra.science)
        target = answers[-1].observation_id
        assert [answer.stacked_frames for answer in answers[-3:]] == [1, 2, 3]
        assert "FLUX" not in first_table(client.fetch(target)).names
        submit(client, spectra.standards)
        wait_until(lambda: "FLUX" in first_table(client.fetch(target)).names, "the standard")
        assert [one.kind for one in client.observations()] == ["spectra", "spectra"]
        assert daemon.metric("nightjar_frames_total") == len(spectra.lamps) + 5
        assert client.fetch(target, name="spectrum_2d").ccddata().wcs.wcs.ctype[0] == "WAVE"
        finished = client.finish(target, reduced_frames=True, products=True)
        assert len(finished.reduced) == 3 and list(finished.products) == ["spectrum", "spectrum_2d"]
        assert client.fetch(target, "preview").data.startswith(b"\x89PNG")

        daemon.kill()
        daemon.start()
        assert client.finish(target).stack.data == finished.stack.data
    batch = reduce(tmp_path, spectra.folder, "--products", "stacks")["spectra"][-1]
    assert fits.getdata(batch["file"], "SPECTRUM").tobytes() == first_table(finished.stack).tobytes()


def test_a_range_keeps_its_figures_through_a_restart(daemon, spectra):
    with nightjar.Client(daemon.address) as client:
        observation = submit(client, spectra.lamps + spectra.science)[-1].observation_id
        wavelengths = client.spectrum(observation).spectrum.wavelength
        client.mark_target(observation, "middle", 1000, wavelengths=(wavelengths[250], wavelengths[350]))
        client.finish(observation)
        [before] = wait_until(lambda: [one for one in client.targets(observation) if not one.rebuilding])
        assert daemon.stop() == 0
        daemon.start()
        assert list(client.targets(observation)) == [before] and len(before.growth) == 3


def test_late_lamps_a_crash_and_an_exclusion_reach_the_live_spectrum(daemon, spectra):
    def header():
        return client.fetch(target).hdulist()[0].header

    with nightjar.Client(daemon.address) as client:
        first, second = submit(client, spectra.lamps[:3] + spectra.science[:2])[-2:]
        target = first.observation_id
        assert (header()["FLATCOR"], header()["WAVECOR"]) == ("none", "sky lines")
        submit(client, spectra.lamps[3:])
        wait_until(lambda: "3 frames" in header()["WAVECOR"], "the arcs")
        assert "3 frames" in header()["FLATCOR"]
        two = np.nanmedian(first_table(client.fetch(target))["COUNTS_ERROR"])

        daemon.kill()
        daemon.start()
        assert submit(client, spectra.science[2:])[0].observation_id == target
        with client.watch(target, stacks=True) as updates:
            three = next(update.product for update in updates
                         if update.product and update.product.hdulist()[0].header["NCOMBINE"] == 3)
        assert np.nanmedian(first_table(three)["COUNTS_ERROR"]) / two == pytest.approx((2 / 3)**0.5, abs=0.03)
        assert daemon.metric("nightjar_step_seconds_sum", step="sky") > 0
        assert daemon.metric("nightjar_fwhm_pixels") == pytest.approx(3, rel=0.2)  # the simulator's seeing
        assert client.fetch(target, "reduced_frame").ccddata().shape[0] == 96

        client.exclude(target, second.id)
        wait_until(lambda: header()["NCOMBINE"] == 2, "the exclusion")


def test_without_a_spool_the_live_spectrum_is_flux_calibrated(start_daemon, spectra):
    with nightjar.Client(start_daemon("--spool", "off").address) as client:
        target = submit(client, spectra.lamps + spectra.standards + spectra.science)[-1].observation_id
        flux = first_table(client.finish(target).stack)["FLUX"]
    assert np.nanmedian(flux) == pytest.approx(1e-15, rel=0.05, abs=0)


def test_an_excluded_frame_of_the_standard_calibrates_nothing_even_after_a_restart(daemon, spectra):
    with nightjar.Client(daemon.address) as client:
        answers = submit(client, spectra.lamps + spectra.standards + spectra.science)
        star, target = answers[-4], answers[-1].observation_id

        def standards_used():
            history = client.finish(target).stack.hdulist()[0].header["HISTORY"]
            return sum(line.startswith("standard:") for line in history)

        assert standards_used() == 2
        client.exclude(star.observation_id, star.id)
        assert standards_used() == 1
        assert daemon.stop() == 0
        daemon.start()
        assert standards_used() == 1
        client.exclude(star.observation_id, star.id, restore=True)
        assert standards_used() == 2


def test_withholding_a_stored_standard_leaves_out_the_lamps_that_came_without_a_spool(daemon, spectra):
    with nightjar.Client(daemon.address, patience=20) as client:
        star = submit(client, spectra.lamps + spectra.standards)[-1]
        assert daemon.stop() == 0
        daemon.flags = ("--spool", "off")
        daemon.start()
        for lamp in spectra.lamps:
            assert client.submit(lamp, id=f"again {lamp.name}").result().status == "calibration"
        client.exclude(star.observation_id, star.id)
        assert [answer.status for answer in client.submit_all(spectra.science)] == ["stacked"] * 3


def test_a_kept_target_keeps_its_arcs_flats_and_standard(daemon, spectra, tmp_path):
    later = SpectralNight(tmp_path, "--kind", "longslit", "--dispersion", "minus-y", "--seed", 2,
                          "--start", "2026-01-25T02:00:00")
    with nightjar.Client(daemon.address) as client:
        target = submit(client, spectra.lamps + spectra.standards + spectra.science)[-1].observation_id
        submit(client, later.lamps + later.standards)
        stars = [one.id for one in client.observations() if one.id != target]
        finished = {one: client.finish(one).stack.data for one in [target, *stars]}

        def age(observations):
            assert daemon.stop() == 0
            with contextlib.closing(sqlite3.connect(daemon.data_dir / "index.sqlite")) as index, index:
                index.execute("UPDATE frames SET received = 0 WHERE observation = ''")
                index.executemany("UPDATE observations SET updated = 0 WHERE id = ?",
                                  [[one] for one in observations])
            daemon.flags = ("--keep-days", 1, "--grace-seconds", 0)
            daemon.start()

        a_night = len(later.lamps + later.standards)
        age(stars)
        wait_until(lambda: len(client.observations()) == 1, "retention")
        wait_until(lambda: len(spool_files(daemon)) <= 2 * a_night + 3, "the files to go")
        await_housekeeping(daemon)
        assert len(spool_files(daemon)) == 2 * a_night + 3
        assert client.finish(target).stack.data == finished[target]
        age([target])
        wait_until(lambda: len(spool_files(daemon)) == a_night, "retention of the older calibrations")


def test_flags_name_arcs_and_standards_and_a_missing_arc_is_asked_for(spectra, tmp_path):
    for file in spectra.lamps + spectra.standards + spectra.science:
        pixels, header = fits.getdata(file, header=True)
        folder = "d1" if header["IMAGETYP"] == "ARC" else "d2" if file in spectra.standards else "d3"
        if folder == "d1":
            header.update(IMAGETYP="OBJECT", OBJECT="Target")
        for keyword in "CENWAVE", "CENDISP", "LAMPS":
            header.remove(keyword, ignore_missing=True)
        (tmp_path / folder).mkdir(exist_ok=True)
        fits.writeto(tmp_path / folder / file.name, pixels, header)

    lost = reduce(tmp_path / "lost", tmp_path / "d3", "--set", "spectrograph.wavelengths=arc", expect=1)
    assert "--arc" in lost["frames"][-1]["reason"]
    report = reduce(tmp_path / "out", tmp_path / "d3", "--arc", tmp_path / "d1",
                    "--standard", tmp_path / "d2", "--set", "spectrograph.range=[5800,7600]",
                    "--set", "spectrograph.lamps=He Ne Ar Hg")
    [spectrum] = report["spectra"]
    flux = fits.getdata(spectrum["file"], "SPECTRUM")["FLUX"]
    assert np.nanmedian(flux) == pytest.approx(1e-15, rel=0.05, abs=0)
