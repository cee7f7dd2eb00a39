"""Execute the notebooks, each in an empty temporary folder, and exit non-zero if any fails."""

import argparse
import re
import sys
import tempfile
import time
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError
from nbformat import NotebookNode
from traitlets.config import Config

FOLDER = Path(__file__).parent
LIMIT_SECONDS = 120

_WARNING_WITH_PATH = re.compile(r"^.+\.py:\d+: (\w*Warning: .*\n)(?:  .*\n)?", re.MULTILINE)
_WIDGET = "application/vnd.jupyter.widget-view+json"


def execute(path: Path, limit: float) -> NotebookNode:
    """Return the notebook with new outputs. All its cells together get `limit` seconds."""
    notebook, deadline = nbformat.read(path, as_version=4), time.monotonic() + limit
    with tempfile.TemporaryDirectory() as folder:
        # Socket files keep the kernel off the network; Windows has none.
        local = {} if sys.platform == "win32" else {"transport": "ipc", "ip": f"{folder}/kernel"}
        NotebookClient(
            notebook,
            kernel_name="python3",
            config=Config(KernelManager=local),
            timeout_func=lambda _cell: max(1, round(deadline - time.monotonic())),
            record_timing=False,
            resources={"metadata": {"path": folder}},
        ).execute()
    return notebook


def clean(notebook: NotebookNode) -> NotebookNode:
    """Drop timings, progress bars, the paths in warnings, and widgets, which need a kernel."""
    notebook.metadata.pop("widgets", None)
    for cell in notebook.cells:
        cell.metadata.pop("execution", None)
        if cell.cell_type == "code":
            cell.outputs = _clean_outputs(cell.outputs)
    return notebook


def _clean_outputs(outputs: list[NotebookNode]) -> list[NotebookNode]:
    kept: list[NotebookNode] = []
    for output in outputs:
        if output.get("name") == "stderr":
            output.text = _WARNING_WITH_PATH.sub(r"\1", output.text)
            if not output.text.strip():
                continue
        if not output.get("data", {}).get("text/plain", "figure").strip():
            continue  # what an erased progress bar leaves
        if output.output_type == "stream" and kept and kept[-1].get("name") == output.name:
            kept[-1].text += output.text
        elif _WIDGET not in output.get("data", {}):
            kept.append(output)
    return kept


def main() -> int:
    """Run the notebooks named on the command line, or else all, and return the exit status."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("notebooks", nargs="*", type=Path, help="the default is all of them")
    parser.add_argument("--save", action="store_true", help="write the outputs back")
    parser.add_argument("--limit", type=float, default=LIMIT_SECONDS, help="seconds for each")
    options, failed = parser.parse_args(), False
    if missing := [str(path) for path in options.notebooks if not path.is_file()]:
        parser.error(f"no such notebook: {', '.join(missing)}")
    for path in options.notebooks or sorted(FOLDER.glob("*.ipynb")):
        began = time.monotonic()
        try:
            notebook = execute(path, options.limit)
        except (CellExecutionError, CellTimeoutError, DeadKernelError) as error:
            failed = True
            print(f"{path.name}: FAILED\n{error}", file=sys.stderr, flush=True)
            continue
        if options.save:
            nbformat.write(clean(notebook), path)
        print(f"{path.name}: ran in {time.monotonic() - began:.0f} s", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
