"""Run a notebook through papermill: `python run_one_notebook.py SOURCE TARGET PARAMETERS_AS_JSON`.

The kernel listens on socket files of its own, for which papermill's command has no option. Over TCP, two kernels that
start together can pick the same port, and one's heartbeats then show up as errors in the other's cells.
"""

import json
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import papermill
from traitlets.config import Config


def execute(source: str | Path, target: str | Path, parameters: dict[str, Any]) -> Any:
    with TemporaryDirectory() as folder:
        sockets = {"transport": "ipc", "ip": f"{folder}/kernel"} if os.name == "posix" else {}
        config = Config({"KernelManager": sockets})
        return papermill.execute_notebook(source, target, parameters, progress_bar=False, config=config)


if __name__ == "__main__":
    execute(sys.argv[1], sys.argv[2], json.loads(sys.argv[3]))
