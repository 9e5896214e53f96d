"""The observer's page in a headless browser, and the requests behind it."""

import json

from selenium.common.exceptions import StaleElementReferenceException, TimeoutException
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.ui import Select, WebDriverWait

from programs import http_request

PATIENCE = 40  # seconds; reached only when something is wrong


def fetch(daemon, path, body=None, headers=None):
    return http_request(f"http://{daemon.http}{path}", body, headers)


def insight(daemon, call, observation, **message):
    body = json.dumps({"observationId": observation, **message}).encode()
    return json.loads(fetch(daemon, f"/page/insight/{call}", body, {"Content-Type": "application/json"}))


class Page:
    def __init__(self, driver, daemon, size=(1600, 950), scheme="http", token=None):
        self.driver, self.downloads = driver, driver.downloads
        driver.get("about:blank")
        self.resize(*size)
        self.move_to(0, 0)  # from wherever the last test left the mouse
        driver.take_errors()
        for path in self.downloads.glob("*"):
            path.unlink()
        password = f"observer:{token}@" if token else ""
        driver.get(f"{scheme}://{password}{daemon.http}/")
        self.wait_for("#link", "Live")

    def resize(self, width, height):
        self.centre = None
        self.driver.set_viewport(width, height)

    def find(self, selector):
        return self.until(lambda: self.driver.find_element(By.CSS_SELECTOR, selector), selector)

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def text(self, selector):
        """The page may replace the element between finding it and reading it."""
        return self.until(lambda: [self.driver.find_element(By.CSS_SELECTOR, selector).text], selector)[0]

    def number(self, selector, word=0):
        return float(self.until(lambda: self.text(selector).strip("–"), selector).split()[word])

    def until(self, condition, what):
        wait = WebDriverWait(self.driver, PATIENCE, 0.05, [StaleElementReferenceException, FileNotFoundError])
        try:
            return wait.until(lambda _: condition())
        except TimeoutException:
            shown = self.driver.find_element(By.TAG_NAME, "body").text
            raise AssertionError(f"waited in vain for {what}; the page shows:\n{shown}") from None

    def wait_for(self, selector, text):
        """Returns the very reading that had the text."""
        return self.until(lambda: text in (said := self.text(selector)) and said, f"{text!r} in {selector}")

    def wait_for_stack(self, frames):
        """Until the summary begins with its count of frames, and not with "rebuilding" or "refining"."""
        self.until(lambda: self.text("#summary").startswith(frames), f"the whole stack of {frames}")

    def click(self, selector):
        element = self.find(selector)
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
        element.click()

    def choose(self, selector, text):
        menu = Select(self.find(selector))
        self.until(lambda: text in [option.text for option in menu.options], f"{text!r} in {selector}")
        menu.select_by_visible_text(text)

    def type(self, selector, *keys):
        self.find(selector).clear()
        self.find(selector).send_keys(*keys)

    def retype(self, selector, text):
        """Types over a field's text and enters it. `type` would first enter an empty one."""
        self.find(selector).send_keys(Keys.CONTROL, "a")
        self.find(selector).send_keys(text, Keys.ENTER)

    def point(self, selector, x, y, click=False):
        """Moves the mouse to so many pixels right of and below the element's centre."""
        actions = ActionChains(self.driver, 0).move_to_element_with_offset(self.find(selector), x, y)
        (actions.click() if click else actions).perform()

    def on_screen(self, x, y):
        """The window's coordinates of a place so far from where the image's centre first was."""
        box = self.driver.execute_script("""
            arguments[0].scrollIntoView({block: 'nearest'});
            return arguments[0].getBoundingClientRect()""", self.find("#map"))
        self.centre = self.centre or (box["width"] / 2, box["height"] / 2)
        return round(box["x"] + self.centre[0] + x), round(box["y"] + self.centre[1] + y)

    def move_to(self, x, y, click=False):
        actions = ActionChains(self.driver, 0)
        actions.w3c_actions.pointer_action.move_to_location(x, y)
        (actions.click() if click else actions).perform()

    def point_in_image(self, x, y, click=False):
        self.move_to(*self.on_screen(x, y), click)

    def scroll_in_image(self, x, y, down):
        origin = ScrollOrigin.from_viewport(*self.on_screen(x, y))
        ActionChains(self.driver, 0).scroll_from_origin(origin, 0, down).perform()

    def cursor(self, x, y):
        """Points into the image, and returns the pixel and the rest of the readout."""
        def readout():
            place, *rest = self.wait_for("#readout", "x ").split(" · ")
            return (int(place.split()[1]), int(place.split()[3])), rest

        def answered():
            return self.driver.execute_script("return document.querySelector('#readout').ariaBusy != 'true'")

        self.point_in_image(x + 30, y + 30)
        self.point_in_image(x, y)
        self.until(answered, "the readout")
        return readout()

    def offset_of(self, x, y):
        """Where a pixel of the image is on the screen, found from the readout as a user would."""
        (x0, y0), (x1, y1) = self.cursor(-200, 200)[0], self.cursor(200, -200)[0]
        return round(-200 + 400 * (x - x0) / (x1 - x0)), round(200 - 400 * (y - y0) / (y1 - y0))

    def colour(self, x, y):
        """The red, green, blue and alpha of the image, so many pixels from the centre."""
        return self.driver.execute_script("""
            const [x, y] = arguments;
            for (const tile of [...document.querySelectorAll('#map canvas')].reverse()) {
              const box = tile.getBoundingClientRect();
              const [u, v] = [256 * (x - box.x) / box.width, 256 * (y - box.y) / box.height];
              if (u >= 0 && u < 256 && v >= 0 && v < 256)
                return [...tile.getContext('2d').getImageData(u, v, 1, 1).data];
            }""", *self.on_screen(x, y))

    def download(self, selector):
        """Clicks a link, and returns the file that the browser has saved."""
        def saved():
            files = set(self.downloads.glob("[!.]*")) - before
            whole = all(path.suffix not in (".part", ".crdownload") and path.stat().st_size for path in files)
            return whole and len(files) == 1 and files.pop()

        before = set(self.downloads.glob("*"))
        self.click(selector)
        return self.until(saved, "the file")
