"""Headless Chromium and Firefox, with what their WebDrivers do in different ways. Neither calls home."""

import json
import os
import shutil
from pathlib import Path
from typing import Any

import websocket
from selenium import webdriver
from selenium.webdriver.chrome.service import Service as ChromiumService
from selenium.webdriver.firefox.service import Service as FirefoxService

from programs import TIMEOUT

CHROMIUM_FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
                  "--disable-background-networking", "--disable-component-update", "--disable-sync",
                  "--disable-dev-shm-usage", "--no-proxy-server"]
# geckodriver turns off updates, telemetry and the like. Without names, the rest finds no host to call.
FIREFOX_PREFERENCES = {"network.dns.disabled": True, "network.trr.mode": 5, "network.proxy.type": 0,
                       "network.connectivity-service.enabled": False,
                       "dom.ipc.processPrelaunch.enabled": False, "browser.download.folderList": 2,
                       "browser.download.alwaysOpenPanel": False}
NOTE_ERRORS = """() => {
    window.errors = [];
    addEventListener('error', ({message}) => errors.push(message));
    addEventListener('unhandledrejection', ({reason}) => errors.push(String(reason)));
    addEventListener('securitypolicyviolation', ({violatedDirective}) => errors.push(violatedDirective));
}"""


class Chromium(webdriver.Chrome):
    def __init__(self, home: Path, preferences: dict[str, Any] | None = None) -> None:
        """`home` stands in for the user's folder, which has the browser's certificates and downloads."""
        self.downloads = home / "downloads"
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in CHROMIUM_FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
            options.add_argument(flag)
        options.ignore_local_proxy_environment_variables()
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        saving = {"download.default_directory": str(self.downloads)}
        options.add_experimental_option("prefs", saving | (preferences or {}))
        service = ChromiumService(shutil.which("chromedriver"), env=os.environ | {"HOME": str(home)})
        super().__init__(service=service, options=options)

    def set_viewport(self, width: int, height: int) -> None:
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 600}
        self.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def take_errors(self) -> list[str]:
        """Exceptions and breaches of the content policy, but not failed requests."""
        return [entry["message"] for entry in self.get_log("browser") if entry["source"] != "network"]


class Firefox(webdriver.Firefox):
    PROGRAMS = "firefox-esr", "geckodriver"

    def __init__(self, home: Path) -> None:
        self.downloads = home / "downloads"
        self.downloads.mkdir()
        browser, driver = map(shutil.which, self.PROGRAMS)
        options = webdriver.FirefoxOptions()
        options.binary_location = os.path.realpath(browser)
        options.add_argument("-headless")
        for name, value in (FIREFOX_PREFERENCES | {"browser.download.dir": str(self.downloads)}).items():
            options.set_preference(name, value)
        options.ignore_local_proxy_environment_variables()
        options.capabilities.pop("moz:debuggerAddress", None)  # of a protocol that Firefox no longer has
        options.set_capability("webSocketUrl", True)
        options.set_capability("unhandledPromptBehavior", "ignore")
        service = FirefoxService(driver, log_path=os.devnull, env=os.environ | {"HOME": str(home)})
        super().__init__(service=service, options=options)
        # WebDriver BiDi, since the older protocol can make no window as narrow as a phone.
        self.bidi = websocket.create_connection(self.capabilities["webSocketUrl"], TIMEOUT,
                                                suppress_origin=True, http_no_proxy=["*"])
        self.command("script.addPreloadScript", functionDeclaration=NOTE_ERRORS)

    def command(self, method: str, **parameters: Any) -> None:
        self.bidi.send(json.dumps({"id": 0, "method": method, "params": parameters}))
        answer = json.loads(self.bidi.recv())
        assert answer["type"] == "success", answer

    def set_viewport(self, width: int, height: int) -> None:
        self.command("browsingContext.setViewport", context=self.current_window_handle,
                     viewport={"width": width, "height": height})

    def take_errors(self) -> list[str]:
        return self.execute_script("return window.errors?.splice(0) ?? []")

    def quit(self) -> None:
        self.bidi.shutdown()
        super().quit()
