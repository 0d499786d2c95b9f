import re

import nbformat
import pytest

from scripts.run_notebooks import FOLDER, run
from tests.support import wire

every_notebook = pytest.mark.parametrize("path", sorted(FOLDER.glob("*.ipynb")), ids=lambda path: path.stem)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def kinds_of_output(notebook):
    return [
        [output.get("name") or sorted(output.data) for output in cell.outputs]
        for cell in code_cells(notebook)
    ]


@every_notebook
def test_a_notebook_runs_and_gives_the_outputs_that_it_has_saved(path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    saved, notebook = nbformat.read(path, as_version=4), nbformat.read(path, as_version=4)
    run(notebook)
    assert kinds_of_output(notebook) == kinds_of_output(saved)
    assert all(kinds and "stderr" not in kinds for kinds in kinds_of_output(saved))
    assert all(cell.metadata == {} for cell in saved.cells)


@every_notebook
def test_one_line_points_it_at_a_capture_with_no_fault_tool_call_time_or_price(path, tmp_path):
    own = tmp_path / "own.sse"
    own.write_text("".join(wire.chat()))
    notebook = nbformat.read(path, as_version=4)
    first = code_cells(notebook)[0]
    first.source, changed = re.subn(r"(?m)^CAPTURE = .*", lambda _: f"CAPTURE = {str(own)!r}", first.source)
    run(notebook)
    assert changed == 1
    assert not any("samples/" in cell.source for cell in code_cells(notebook))
