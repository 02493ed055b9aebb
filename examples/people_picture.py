"""Draw the first table of docs/results/people.md: what the hierarchy adds in each study."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parents[1] / "docs"
_ROW = re.compile(r"^\| (.+?) \| (.+?) \| ([\d,]+) \| (−?[\d.]+) ± ([\d.]+) \|$", re.MULTILINE)


def main() -> None:
    rows = _ROW.findall((DOCS / "results" / "people.md").read_text("utf-8"))
    figure, ax = plt.subplots(figsize=(8, 0.9 + 0.32 * len(rows)), layout="constrained")
    for place, (_, _, *texts) in enumerate(rows):
        count, gain, error = (float(text.replace(",", "").replace("−", "-")) for text in texts)
        look = {"fmt": "o", "color": "#0072B2" if gain > 2 * error else "grey"}
        ax.errorbar(1_000 * gain / count, place, xerr=2_000 * error / count, **look)
    ax.set_yticks(range(len(rows)), [f"{a}, beyond {b}".replace("`", "") for a, b, *_ in rows])
    ax.set_xlabel("Held-out nats for each 1,000 responses, ± 2 s.e.")
    ax.axvline(0, color="black", linewidth=0.6)
    ax.invert_yaxis()
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "images" / "what_it_adds.png", dpi=110)


if __name__ == "__main__":
    main()
