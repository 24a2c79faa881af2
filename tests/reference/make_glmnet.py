"""Write glmnet.json. From tests/, with Rscript on the path: python -m reference.make_glmnet"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from datasets import real_designs
from oracle import matrices

if __name__ == "__main__":
    here = Path(__file__).parent
    with tempfile.TemporaryDirectory() as folder:
        for name, (formula, data) in real_designs().items():
            x, y = matrices(formula, data)
            rows = np.arange(len(y))
            table = pd.DataFrame({"y": y, "fold": rows % 7 + 1, "w": rows % 3 + 0.5})
            table.join(pd.DataFrame(x)).to_csv(Path(folder) / f"{name}.csv", index=False)
        subprocess.run(["Rscript", here / "glmnet.R", folder, here / "glmnet.json"], check=True)
