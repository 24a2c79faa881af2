"""Hand a ready-made standardized matrix to other packages, and collect their times.

Rscript, with glmnet and jsonlite, must be on the path. adelie pins NumPy 1, so the variable
ADELIE_PYTHON names the interpreter of an environment that has it.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent


def matrix(results, data, centre_y=True):
    """The standardized design, in Fortran order, and the response."""
    z = results.design.encode(data).dense(slice(None))
    z[:, : None if centre_y else -1] -= z.mean(axis=0)[: None if centre_y else -1]
    scale = z[:, :-1].std(axis=0)
    z[:, :-1] /= np.where(scale > 1e-12, scale, np.inf)
    return z[:, :-1], z[:, -1], scale


def printed(command, limit):
    """What a command prints within `limit` seconds."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as process:
        try:
            output = process.communicate(timeout=limit)[0]
        except subprocess.TimeoutExpired:
            # Stop its workers too, or they would slow whatever is timed next.
            os.killpg(process.pid, signal.SIGKILL)
            return process.communicate()[0]
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return output


def run(names, x, y, folds, groups=(0,), limit=60, family="gaussian"):
    """Each peer's best run, or None if it finishes none within `limit` seconds."""
    found = {}
    with tempfile.TemporaryDirectory() as folder:
        for part, values in {"x": x.T, "y": y, "folds": folds, "groups": groups}.items():
            np.asarray(values, float).tofile(Path(folder) / part)
        for name in names:
            if "glmnet" in name:
                command = ["Rscript", HERE / "peer.R"]
            else:
                python = os.environ["ADELIE_PYTHON"] if "adelie" in name else sys.executable
                command = [python, HERE / "peer.py"]
            output = printed([*command, name, folder, family], limit)
            runs = [json.loads(line) for line in output.splitlines() if line.startswith(b"{")]
            found[name] = min(runs, key=lambda each: each["seconds"], default=None)
    return found
