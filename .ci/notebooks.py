"""Run every notebook from top to bottom, outside the checkout, and check that it has pictures."""

import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient


def run(path: Path) -> None:
    notebook = nbformat.read(path, as_version=4)
    if "image/png" not in nbformat.writes(notebook):
        sys.exit(f"{path} shows no picture when browsed: run it and save it.")
    with tempfile.TemporaryDirectory() as folder:
        NotebookClient(notebook, timeout=600, resources={"metadata": {"path": folder}}).execute()
    print(f"{path.name} ran")


if __name__ == "__main__":
    for path in sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb")):
        run(path)
