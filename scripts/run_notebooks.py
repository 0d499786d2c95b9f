"""Run the notebooks and save their outputs, with nothing of this machine or moment in them."""

from pathlib import Path

import nbformat
from nbclient import NotebookClient

FOLDER = Path(__file__).parent.parent / "notebooks"


def run(notebook: nbformat.NotebookNode) -> None:
    NotebookClient(notebook, record_timing=False, resources={"metadata": {"path": FOLDER}}).execute()
    notebook.metadata.language_info = {"name": "python"}


if __name__ == "__main__":
    for path in sorted(FOLDER.glob("*.ipynb")):
        notebook = nbformat.read(path, as_version=4)
        run(notebook)
        nbformat.write(notebook, path)
