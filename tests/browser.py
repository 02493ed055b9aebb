"""Headless Chromium on local files, and the explorer's page as a user handles it."""

import os
import shutil
import time

import pytest

_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage --window-size=1200,860"
)


def start_chromium():
    lacking = pytest.fail if os.environ.get("HIERARCHY_PPL_NEEDS_BROWSER") else pytest.skip
    programs = shutil.which("chromium"), shutil.which("chromedriver")
    if None in programs:
        lacking("chromium and chromedriver are not both on the path")
    try:
        from selenium import webdriver
    except ImportError:
        lacking("Selenium is not installed; it comes with the dev extra")
    options = webdriver.ChromeOptions()
    options.binary_location = programs[0]
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in [*_FLAGS.split(), *["--no-sandbox"] * is_root]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(options, webdriver.ChromeService(programs[1]))


class ExplorerPage:
    def __init__(self, driver, path, world):
        self.driver, self.world = driver, world
        driver.get(path.as_uri())
        self.wait_for("explorer?.map.width")

    def value(self, expression):
        return self.driver.execute_script(f"return {expression}")

    def wait_for(self, expression):
        deadline = time.monotonic() + 60
        while not self.value(f"Boolean({expression})"):
            assert time.monotonic() < deadline, (expression, self.complaints())
            time.sleep(0.02)

    def complaints(self):
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)"
        return self.driver.execute_script(script, selector)

    def bars(self, selector):
        shares = [float(text.strip("<%")) / 100 for text in self.texts(f"{selector} li b")]
        return dict(zip(self.texts(f"{selector} li span"), shares, strict=True))

    def place(self, state):
        index, box = self.world.index(state), "byId('map').getBoundingClientRect()"
        return self.value(f"[{box}.x + explorer.map.x({index}), {box}.y + explorer.map.y({index})]")

    def mouse(self, kind, place, **more):
        event = {"type": kind, "x": place[0], "y": place[1], **more}
        self.driver.execute_cdp_cmd("Input.dispatchMouseEvent", event)

    def hover(self, state):
        self.mouse("mouseMoved", self.place(state))
        self.wait_for(f"explorer.hovered === {self.world.index(state)}")

    def drag(self, start, end):
        self.mouse("mousePressed", start, button="left", clickCount=1)
        if start != end:
            self.mouse("mouseMoved", end, button="left", buttons=1)
        self.mouse("mouseReleased", end, button="left", clickCount=1)

    def use(self, tool, *states):
        self.find(f"[value={tool}]").click()
        for state in states:
            self.drag(*[self.place(state)] * 2)
        self.wait_for("explorer.plans?.isDone ?? true")
