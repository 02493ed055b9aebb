"""Headless Chromium on local files, and the explorer's page as a user handles it."""

import os
import shutil
import time

import pytest

_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage"
)
_PLACE_OF_STATE = """((state) => {
    byId("map").scrollIntoView({ block: "nearest" });
    const { x, y } = byId("map").getBoundingClientRect();
    return [x + explorer.map.x(state), y + explorer.map.y(state)];
})(arguments[0])"""
_PLACE_OF_ELEMENT = """((found) => {
    found.scrollIntoView({ block: "center" });
    const { x, y, width, height } = found.getBoundingClientRect();
    return [x + width / 2, y + height / 2];
})(document.querySelector(arguments[0]))"""
_IS_IN_VIEW = """((found) => {
    const { left, right, top, bottom } = found.getBoundingClientRect();
    return right <= innerWidth && found.scrollHeight <= found.clientHeight + 1
        && [top + 2, bottom - 2].every((y) =>
            found.contains(document.elementFromPoint(left + 8, y)));
})(document.querySelector(arguments[0]))"""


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
    """In a wide window it is handled with a mouse, and in a narrow one with fingers."""

    def __init__(self, driver, path, world, is_narrow=False):
        self.driver, self.world, self.is_narrow = driver, world, is_narrow
        width, height = (390, 760) if is_narrow else (1200, 760)
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": is_narrow}
        driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        touch = {"enabled": is_narrow, "maxTouchPoints": 2}
        driver.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", touch)
        driver.get(path.as_uri())
        self.wait_for("explorer?.map.width")

    def value(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def wait_for(self, expression):
        deadline = time.monotonic() + 30
        while not self.value(f"Boolean({expression})"):
            assert time.monotonic() < deadline, (expression, self.complaints())
            time.sleep(0.02)

    def settle(self):
        """Wait for a frame, which delivers any moves and resizing."""
        self.value("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")

    def complaints(self):
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def texts(self, selector):
        script = "[...document.querySelectorAll(arguments[0])].map((one) => one.textContent)"
        return self.value(script, selector)

    def text(self, selector):
        (text,) = self.texts(selector)
        return text

    def bars(self, selector):
        shares = [float(text.strip("<%")) / 100 for text in self.texts(f"{selector} li b")]
        return dict(zip(self.texts(f"{selector} li span"), shares, strict=True))

    def is_in_view(self, selector):
        """Whether the element is in the window, with nothing over its top or its bottom."""
        return self.value(_IS_IN_VIEW, selector)

    def place(self, state):
        return self.value(_PLACE_OF_STATE, self.world.index(state))

    def mouse(self, kind, place, **more):
        event = {"type": kind, "x": place[0], "y": place[1], **more}
        self.driver.execute_cdp_cmd("Input.dispatchMouseEvent", event)

    def touch(self, kind, *places):
        points = [{"id": finger, "x": x, "y": y} for finger, (x, y) in enumerate(places)]
        event = {"type": kind, "touchPoints": points}
        self.driver.execute_cdp_cmd("Input.dispatchTouchEvent", event)

    def drag(self, start, end):
        if self.is_narrow:
            self.touch("touchStart", start)
            if start != end:
                self.touch("touchMove", end)
            self.touch("touchEnd")
        else:
            self.mouse("mousePressed", start, button="left", clickCount=1)
            if start != end:
                self.mouse("mouseMoved", end, button="left", buttons=1)
            self.mouse("mouseReleased", end, button="left", clickCount=1)
        self.settle()

    def zoom(self, place):
        """Scroll or pinch, around a point."""
        if not self.is_narrow:
            self.mouse("mouseWheel", place, deltaX=0, deltaY=-280)
        else:
            x, y = place
            self.touch("touchStart", (x - 20, y), (x + 20, y))
            self.touch("touchMove", (x - 40, y), (x + 40, y))
            self.touch("touchEnd")
        self.settle()

    def click(self, selector):
        self.drag(*[self.value(_PLACE_OF_ELEMENT, selector)] * 2)

    def choose(self, selector, place):
        self.driver.find_elements("css selector", f"{selector} option")[place].click()

    def type(self, text):
        self.driver.find_element("css selector", "#search").send_keys(text)

    def look_at(self, state):
        if self.is_narrow:
            self.use("look", state)
        else:
            self.mouse("mouseMoved", self.place(state))
        self.wait_for(f"explorer.subject === {self.world.index(state)}")

    def use(self, tool, *states):
        if self.value("explorer.tool") != tool:
            self.click(f"[value={tool}]")
        for state in states:
            self.drag(*[self.place(state)] * 2)
        self.wait_for("explorer.plans?.isDone ?? true")
