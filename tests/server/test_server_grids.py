"""Locating an observation, and finishing it on a grid, as another client would."""

from programs import Daemon
from wire import Wire, code_of, planes, same_planes, star_frame

GRID = {"ra": 10, "dec": 20, "to_plane": [-1e-4, 0, 0, 0, 1e-4, 0]}


def test_a_grid_is_checked_and_changes_only_the_stack_that_asks_for_it(daemon: Daemon) -> None:
    wire = Wire(daemon)
    name = wire.submit([star_frame(number) for number in range(3)])[0].result.observation_id
    assert not wire.call("LocateObservation", observation_id=name).HasField("grid")  # there is no catalogue
    assert code_of(lambda: wire.call("LocateObservation", observation_id="absent")) == "NOT_FOUND"
    plain = wire.stack(name)

    placement = {"unit": 1, "x": [30], "y": [20]}
    for fields in [{"grid": GRID | {"dec": 91}}, {"grid": GRID | {"to_plane": [0] * 6}},
                   {"grid": GRID | {"to_plane": [1, 2]}}, {"grid": GRID | {"width": 2**31}},
                   {"placement": placement}, {"grid": GRID, "placement": placement | {"y": []}},
                   {"grid": GRID, "placement": placement | {"x": [float("nan")]}}]:
        assert code_of(lambda: wire.finish(name, **fields)) == "INVALID_ARGUMENT", fields

    huge = {"grid": GRID | {"width": 50000, "height": 9}, "placement": placement}
    for fields, reason in [({"grid": GRID}, "none of its frames was solved"), (huge, "max_side")]:
        finished, _, products = wire.finish(name, **fields)
        assert reason in " ".join(finished.stack.warnings) and same_planes(products[0][1], plain)

    _, _, products = wire.finish(name, grid=GRID | {"width": 200, "height": 150}, placement=placement)
    assert planes(products[0][1])["SCI"].shape == (150, 200)
    assert same_planes(wire.stack(name), plain)
