import sys

import nbformat
import pytest

from prostseg_utils.runner.execute import NotebookError, execute


def run_cells(folder, *sources):
    cells = [nbformat.v4.new_code_cell(source) for source in ("x = 0", *sources)]
    cells[0].metadata.tags = ["parameters"]
    metadata = {"kernelspec": {"name": "not-registered", "display_name": "", "language": "python"}}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=metadata), folder / "source.ipynb")
    execute(folder / "source.ipynb", folder / "09_example.ipynb", {"x": 'a "b" \\ é'}, folder / "log")
    return nbformat.read(folder / "09_example.ipynb", 4)


def test_runs_on_this_interpreter_with_noise_in_the_log(tmp_path, capfd):
    notebook = run_cells(tmp_path, "import os, sys; os.write(2, b'noise'); print(sys.executable, x)")
    assert notebook.cells[-1].outputs[0].text == f'{sys.executable} a "b" \\ é\n'
    assert "noise" in (tmp_path / "log").read_text()
    assert capfd.readouterr() == ("", "")


def test_a_failure_names_the_notebook_the_cell_and_the_cause(tmp_path):
    with pytest.raises(
        NotebookError, match=r"09_example failed in cell \[4\]:\n    y / 0\nZeroDivisionError: division"
    ):
        run_cells(tmp_path, "y = 1", "y / 0")


def test_a_killed_kernel_is_explained(tmp_path):
    with pytest.raises(NotebookError, match=r"cell \[3\]:\n.*_exit.*\n.*lack of memory"):
        run_cells(tmp_path, "import os; os._exit(9)", "y = 1")
