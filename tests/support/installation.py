"""A copy of the package, and a plug-in beside it, whose code a test can edit between refreshes."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

from pipeline.filesystem import PACKAGE_DIR, SQL_DIR

_REFRESH = """
import json, sys
from pipeline.config import load_config
from pipeline.parsing.process_tuning import tune_for_ingestion
from pipeline.refresh import refresh
from tests.support.models import only_models_behind
from tests.support.small_duckdb import small_duckdb

tune_for_ingestion()
with small_duckdb(), only_models_behind("runs superseded_metrics"):
    done = refresh(load_config(sys.argv[1], warehouse=sys.argv[2], roots=sys.argv[3:]))
names = ("is_published", "n_files_parsed", "changed_runs", "warnings")
print(json.dumps({name: getattr(done, name) for name in names} | {"is_idle": "numpy" not in sys.modules}))
"""


class Installation:
    def __init__(self, lab):
        self.lab, self.site = lab, lab.directory / "site"
        shutil.copytree(PACKAGE_DIR, self.site / "pipeline")
        shutil.copytree(SQL_DIR, self.site / "sql")

    def add_plug_in(self, name, code):
        details = self.site / f"{name}-1.0.dist-info"
        details.mkdir()
        (details / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        (details / "entry_points.txt").write_text(f"[epochal.formats]\n{name} = {name}:FORMATS\n")
        (self.site / f"{name}.py").write_text(code)

    def edit(self, name, old="", new="# Edited.\n"):
        text = (self.site / name).read_text()
        assert old in text
        (self.site / name).write_text(text.replace(old, new, 1))

    def run(self, script, *arguments):
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(map(str, (self.site, Path(__file__).parents[2])))
        }
        command = [sys.executable, "-c", script, *arguments]
        done = subprocess.run(command, cwd=self.site, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def refresh(self, warehouse=None):
        lab = self.lab
        return SimpleNamespace(**self.run(_REFRESH, lab.config_file, warehouse or lab.warehouse, lab.root))
