import os
import shutil

import browser
import programs
import pytest
from camera import simulate_camera
from drivers import Chromium, Firefox
from field import Field


def pytest_generate_tests(metafunc):
    """A test runs in Chromium. With the mark `firefox`, or with NIGHTJAR_FIREFOX set, it runs in both."""
    both = metafunc.definition.get_closest_marker("firefox") or "NIGHTJAR_FIREFOX" in os.environ
    if both and "driver" in metafunc.fixturenames:
        metafunc.parametrize("driver", ["chromium", "firefox"], indirect=True)


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    with Chromium(tmp_path_factory.mktemp("chromium")) as driver:
        yield driver


@pytest.fixture(scope="session")
def firefox(tmp_path_factory):
    if missing := [program for program in Firefox.PROGRAMS if not shutil.which(program)]:
        pytest.skip(f"{', '.join(missing)} not installed; see packages/test.txt and packages/conda-forge.txt")
    with Firefox(tmp_path_factory.mktemp("firefox")) as driver:
        yield driver


@pytest.fixture
def driver(request):
    return request.getfixturevalue(getattr(request, "param", "chromium"))


@pytest.fixture(scope="session")
def field(tmp_path_factory):
    return Field(tmp_path_factory.mktemp("field"))


@pytest.fixture(scope="session")
def camera(tmp_path_factory):
    return simulate_camera(tmp_path_factory.mktemp("camera"))


@pytest.fixture
def observation(daemon, field):
    """The id of an observation that has the field's first nine frames."""
    daemon.run("submit", *field.calibrations, *field.science[:9])
    return daemon.refine(daemon.observations()[0]["id"])


@pytest.fixture
def open_page(driver):
    yield lambda daemon, **options: browser.Page(driver, daemon, **options)
    errors = driver.take_errors()
    driver.get("about:blank")
    assert not errors


@pytest.fixture
def page(open_page, daemon, observation):
    page = open_page(daemon)
    page.wait_for("#caption", "Live stack: 9 frames")
    return page


@pytest.fixture(scope="module")
def idle_daemon(tmp_path_factory, field):
    """A daemon and its observation's id, for tests that change nothing."""
    daemon = programs.Daemon(tmp_path_factory.mktemp("data"))
    try:
        daemon.run("submit", *field.science[:3])
        yield daemon, daemon.observations()[0]["id"]
    finally:
        daemon.kill()
