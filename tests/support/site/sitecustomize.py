"""Python runs this first in each process that a test starts.

Dagster, MLflow and the like are a million objects, and searching them for garbage is a quarter of an import.
"""

import atexit
import gc

gc.set_threshold(100_000, 50)
atexit.register(gc.freeze)
