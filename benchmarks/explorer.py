"""Time the explorer on a stored posterior in headless Chromium, and perhaps take its picture.

python benchmarks/explorer.py results
python benchmarks/explorer.py results --plan AAA CCC --picture docs/images/explorer.png
"""

import argparse
import runpy
import tempfile
from pathlib import Path

import hierarchy_ppl as hp
from hierarchy_ppl.readers import find_state

ACTIONS = {
    "pan or zoom": "explorer.map.pan(turn % 2 ? 1 : -1, 0)",
    "hover": "explorer.hover(turn % explorer.map.world.size)",
    "next hierarchy": "explorer.step(1)",
    "update after a pin": "explorer.setPins([])",
}
# Reading a pixel makes the browser finish drawing.
MEDIAN_MILLISECONDS = """range(21).map((turn) => {
    const began = performance.now();
    ACTION;
    explorer.map.draw();
    explorer.map.canvas.getContext("2d").getImageData(0, 0, 1, 1);
    return performance.now() - began;
}).sort((a, b) => a - b)[10]"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("posterior", help="the --out folder of infer")
    parser.add_argument("--plan", nargs=2, default=[], metavar=("START", "GOAL"))
    parser.add_argument("--picture")
    arguments = parser.parse_args()
    browser = runpy.run_path(str(Path(__file__).parents[1] / "tests" / "browser.py"))
    posterior = hp.load(arguments.posterior)
    with tempfile.TemporaryDirectory() as folder, browser["start_chromium"]() as driver:
        posterior.explore().save(path := Path(folder, "explore.html"))
        print(f"{posterior!r}: {path.stat().st_size / 1e3:,.0f} kB")
        page = browser["ExplorerPage"](driver, path, posterior.world)
        page.use("plan", *(find_state(posterior.world, name) for name in arguments.plan))
        if arguments.picture:
            driver.save_screenshot(arguments.picture)
        for name, action in ACTIONS.items():
            print(f"{name:<20}{page.value(MEDIAN_MILLISECONDS.replace('ACTION', action)):5.0f} ms")


if __name__ == "__main__":
    main()
