"""What the page shows of a stack that is being rebuilt, and after a restart."""

import contextlib

import programs
from browser import fetch, insight
from field import BRIGHT


class DaemonWithFaults(programs.Daemon):
    """See tests/server/faulty_daemon.cc."""

    executable = "nightjard-faulty"


def test_figures_say_that_they_are_being_rebuilt_until_they_are(open_page, field, tmp_path):
    with contextlib.ExitStack() as stack:
        daemon = DaemonWithFaults(tmp_path, "--device", "cuda:0")
        stack.callback(daemon.kill)
        daemon.run("submit", *field.calibrations, *field.science[:9])
        [observation] = programs.wait_until(lambda: [o["id"] for o in daemon.observations() if not o["refining"]])
        insight(daemon, "MarkTarget", observation, name="star", goal=5, position={"x": BRIGHT[0], "y": BRIGHT[1]})
        page = open_page(daemon)
        page.wait_for(".target .forecast", "reached")
        programs.wait_until(lambda: insight(daemon, "ListTargets", observation)["targets"][0]["growthComplete"])

        fetch(daemon, "/spoil?full=1000000", b"")  # so that no other stack can be made
        page.click("#frames button")
        page.wait_for("#summary", "rebuilding")
        page.wait_for(".target .forecast", "being rebuilt")
        page.driver.save_screenshot("/tmp/restart1.png")

        daemon.kill()
        daemon.start()
        page.until(lambda: page.text("#summary").startswith("8/9 frames"), "the new stack")
        page.wait_for(".target .forecast", "reached")
        page.driver.save_screenshot("/tmp/restart2.png")
