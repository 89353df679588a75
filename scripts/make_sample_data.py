"""Write sample_data/ again from the simulator."""

import shutil
import tempfile
from pathlib import Path

import napari_scing as ns

with tempfile.TemporaryDirectory() as scratch:
    written = ns.datasets.write_sample(scratch)
    shutil.copytree(written, Path(__file__).parents[1] / "sample_data", dirs_exist_ok=True)
