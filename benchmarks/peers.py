"""Hand a ready-made standardized matrix to other packages, and collect their times.

Rscript, with glmnet and jsonlite, must be on the path. adelie pins NumPy 1, so the variable
ADELIE_PYTHON names the interpreter of an environment that has it.
"""

import contextlib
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


def printed(command):
    """What a command prints until it ends, or its own alarm ends it."""
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(command, stdout=output, start_new_session=True)
        if process.wait() not in (0, -signal.SIGALRM):
            raise subprocess.CalledProcessError(process.returncode, command)
        with contextlib.suppress(ProcessLookupError):  # Its workers would slow the next peer.
            os.killpg(process.pid, signal.SIGKILL)
        output.seek(0)
        return output.read()


def run(names, x, y, folds, groups=(0,), family="gaussian"):
    """Each peer's best run; None for one in Python that is half again as slow as an earlier one."""
    found, limit = {}, 600.0
    with tempfile.TemporaryDirectory() as folder:
        for part, values in {"x": x.T, "y": y, "folds": folds, "groups": groups}.items():
            np.asarray(values, float).tofile(Path(folder) / part)
        for name in names:
            if "glmnet" in name:
                command = ["Rscript", HERE / "peer.R"]
            else:
                python = os.environ["ADELIE_PYTHON"] if "adelie" in name else sys.executable
                command = [python, HERE / "peer.py"]
            output = printed([*command, name, folder, family, str(limit)])
            runs = [json.loads(line) for line in output.splitlines() if line.startswith(b"{")]
            found[name] = min(runs, key=lambda each: each["seconds"], default=None)
            if found[name]:
                limit = min(limit, max(1.5 * found[name]["seconds"], 1.0))
    return found
