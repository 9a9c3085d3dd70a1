"""A real browser, with no network, that opens pages from files."""

import json
import os
import shutil

import pytest

# Whatever is sent to the loudspeaker is noted: when it starts, from where in which signal, and its level.
_LISTENER = """
window.started = [];
const start = AudioBufferSourceNode.prototype.start;
AudioBufferSourceNode.prototype.start = function (when, offset) {
  window.started.push({ when, offset, buffer: this.buffer });
  start.call(this, when, offset);
};
"""
_QUIET = (
    "headless disable-gpu disable-quic disable-background-networking disable-component-update disable-sync"
)


class Browser:
    def __init__(self):
        from selenium import webdriver

        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in (*_QUIET.split(), "no-first-run", "mute-audio", "host-resolver-rules=MAP * ~NOTFOUND"):
            options.add_argument(f"--{flag}")
        if hasattr(os, "geteuid") and os.geteuid() == 0:
            options.add_argument("--no-sandbox")  # without which it refuses to run as root
        options.set_capability("goog:loggingPrefs", {"performance": "ALL", "browser": "ALL"})
        self.driver = webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))
        self.driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": _LISTENER})
        self.script = self.driver.execute_script

    def open(self, path, width=1366, height=768):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        self.driver.get("about:blank")
        self.requests(), self.errors()
        self.driver.get(path.absolute().as_uri())

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def until(self, condition):
        from selenium.webdriver.support.wait import WebDriverWait

        WebDriverWait(self.driver, 60, 0.05).until(lambda _: condition())

    @property
    def text(self):
        """What a reader can see."""
        return self.all("body")[0].text

    def requests(self):
        """Every address asked for since the last call, but for data within the page."""
        events = (json.loads(entry["message"])["message"] for entry in self.driver.get_log("performance"))
        sent = (each["params"] for each in events if each["method"] == "Network.requestWillBeSent")
        return [url for each in sent if not (url := each["request"]["url"]).startswith("data:")]

    def errors(self):
        """The console's messages since the last call. A request that the page's own policy stops is one."""
        return [entry["message"] for entry in self.driver.get_log("browser")]


@pytest.fixture(scope="module")
def browser():
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("needs chromium and chromedriver")
    browser = Browser()
    yield browser
    browser.driver.quit()
