"""What differs from a template, on the page."""

from browser import insight
from supernovae import EARLY, LATE


def middle_of(page, name):
    """The grey level at the centre of a cut-out."""
    return page.driver.execute_script("""
        const canvas = arguments[0], half = canvas.width >> 1;
        return canvas.getContext('2d').getImageData(half, half, 1, 1).data[0]
        """, page.find(f"#cutout-{name}"))


def test_a_supernova_is_shown_beside_the_template_with_its_curve(supernovae, start_daemon, open_page):
    daemon = start_daemon("--catalog", supernovae.catalog)
    daemon.run("submit", *supernovae.calibrations, *supernovae.science[:3])
    page = open_page(daemon)
    page.wait_for("#caption", "Live stack: 3 frames")
    assert not page.find("#candidates").is_displayed() and "Score" not in page.text("#layer")

    daemon.run("submit", "--template", supernovae.template)
    page.wait_for("#candidate-count", "1 candidate against deep.fits")
    page.wait_for("#candidate-rows", "confirmed")
    page.wait_for("#candidate-curve", "n=3")
    assert f"x {EARLY[0]:.0f}." in page.text("#candidate-facts")
    assert middle_of(page, "science") == middle_of(page, "difference") == 255
    assert middle_of(page, "reference") < 100
    assert len(page.all(".ring.candidate")) == 1

    page.choose("#layer", "Score")
    page.wait_for("#caption", "Score: 3 frames")
    place = {"x": LATE[0], "y": LATE[1]}
    insight(daemon, "MarkTarget", daemon.observations()[0]["id"], name="<b>GRB</b>", position=place, goal=5)
    page.wait_for("#candidate-rows", "<b>GRB</b>")
    page.wait_for("#candidate-rows", "limit")
    page.click("#candidate-rows button")
    page.wait_for("#candidate-facts", "at 3 sigma")
