"""What the page shows of a stack that is being rebuilt, and after a restart."""

import contextlib
import sqlite3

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
        programs.wait_until(lambda: not daemon.observations()[0]["refining"])
        observation, star = daemon.observations()[0]["id"], {"x": BRIGHT[0], "y": BRIGHT[1]}
        insight(daemon, "MarkTarget", observation, name="star", goal=5, position=star)
        page = open_page(daemon)
        page.wait_for(".target .forecast", "reached")
        page.until(lambda: insight(daemon, "ListTargets", observation)["targets"][0]["growthComplete"],
                   "the earlier frames")

        fetch(daemon, "/spoil?full=1000000", b"")  # so that no other stack can be made
        page.click("#frame-rows .toggle")
        page.wait_for("#summary", "rebuilding")
        page.wait_for(".target .forecast", "being rebuilt")

        with contextlib.closing(sqlite3.connect(tmp_path / "index.sqlite")) as index:
            programs.wait_until(lambda: index.execute("SELECT * FROM exclusions").fetchall(), "its storing")
        daemon.kill()
        daemon.start()
        page.wait_for_stack("8/9 frames")
        page.wait_for(".target .forecast", "reached")
