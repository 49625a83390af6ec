"""Every format's small made-up run."""

from importlib import import_module
from pathlib import Path

SAMPLES = {
    name: sample
    for file in sorted(Path(__file__).parent.glob("*.py"))
    if file.stem != "everything"
    for name, sample in getattr(import_module(f"tests.samples.{file.stem}"), "SAMPLES", {}).items()
}
