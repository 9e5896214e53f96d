"""Many nights on the page: paging, searching, a night's download, and deleting."""

import csv
import tarfile

import nightjar
import pytest
from astropy.io import fits

pytestmark = pytest.mark.firefox


def observe(client, field, name, day):
    cards = {"IMAGETYP": "light", "OBJECT": name, "EXPTIME": 10, "DATE-OBS": f"2026-01-{day}T23:00:00",
             "SITELONG": 0.5, "SITELAT": 40.0}
    client.open_observation(name)
    client.submit(fits.getdata(field.science[0]), cards, observation_id=name).result()
    client.finish(name, stack=False)


def await_cards(page, titles):
    script = "return [...document.querySelectorAll('.card strong')].map((title) => title.textContent)"
    page.until(lambda: page.driver.execute_script(script) == titles, f"the cards {titles}")


def test_older_observations_are_paged_found_and_opened_by_their_address(open_page, daemon, field):
    with nightjar.Client(daemon.address) as client:
        for name, day in ("M31", 11), ("M33", 11), ("NGC891", 12):
            observe(client, field, name, day)
        newer = [f"field {k}" for k in range(61)]
        for target in newer:
            client.finish(client.open_observation(target=target).id)
        page = open_page(daemon)
        await_cards(page, newer[:0:-1])
        # A new one pushes the oldest card on to the next page.
        client.open_observation(target="latest")
        await_cards(page, ["latest", *newer[:1:-1]])
        page.click("#older")
        await_cards(page, ["NGC891", "M33", "M31", "field 1", "field 0"])
        assert not page.find("#older").is_enabled()

        page.type("#search-target", "m 3")
        await_cards(page, ["M33", "M31"])
        observe(client, field, "M3", 13)
        await_cards(page, ["M3", "M33", "M31"])
    page.choose("#search-night", "2026-01-11")
    await_cards(page, ["M33", "M31"])
    page.click("#download-night")
    saved = page.downloads / "2026-01-11.tar"
    page.until(lambda: saved.stat().st_size > 0 and not list(page.downloads.glob("*.part")), "the download")
    with tarfile.open(saved) as archive:
        assert [name for name in archive.getnames() if "/stacks/" in name] == [
            "2026-01-11/stacks/M31_M31.fits", "2026-01-11/stacks/M33_M33.fits"]
    for link, targets in ("#night-log", ["M31", "M33"]), ("#whole-log", ["M31", "M33", "NGC891", "M3"]):
        rows = csv.DictReader(page.download(link).read_text().splitlines())
        assert [row["target"] for row in rows] == targets
    page.choose("#search-state", "Open")
    page.wait_for("#not-found", "No observation matches")
    page.click("#download-night")
    page.wait_for("#notice", "no observation of the night of 2026-01-11 matches")

    page.driver.get("about:blank")
    page.driver.get(f"http://{daemon.http}/#M31")
    page.wait_for("#caption", "1 frame")
    assert page.text("#title") == page.text(".card[aria-current=true] strong") == "M31"


def test_deleting_asks_first_and_keeps_to_what_it_asked_about(open_page, daemon, field):
    with nightjar.Client(daemon.address) as shared, nightjar.Client(daemon.address, workspace="mine") as mine:
        observe(shared, field, "M31", 11)
        page = open_page(daemon)
        page.wait_for("#stored-facts", "M31 · night of 2026-01-11")
        assert not page.find("#delete-workspace").is_displayed()
        page.click("#delete")
        page.click("#deleting-no")
        page.click("#delete")
        page.wait_for("#deleting-question", "Delete M31 (M31), with its 1 frame")
        assert len(shared.observations()) == 1

        observe(mine, field, "M33", 12)
        page.wait_for("#title", "M33")
        page.click("#deleting-yes")
        await_cards(page, ["M33"])
        assert not shared.observations()
        page.click("#delete-workspace")
        page.click("#deleting-yes")
        await_cards(page, [])
        page.wait_for("#welcome", "No science frames")
        assert not mine.observations()
