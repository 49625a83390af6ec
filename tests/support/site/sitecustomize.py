"""Python runs this first in each process that a test starts.

Dagster, MLflow and the like are a million objects, and searching them for garbage is a quarter of an import.
"""

import atexit
import gc
import sys

gc.set_threshold(100_000, 50)
atexit.register(gc.freeze)


def reuse_engines(sqlalchemy):
    """Dagster makes an engine for each event that it stores, and so compiles each statement anew.

    One that pools no connections holds nothing but those compiled statements.
    """
    create, engines = sqlalchemy.create_engine, {}

    def create_engine(url, **options):
        if options.get("poolclass") is not sqlalchemy.NullPool:
            return create(url, **options)
        if (key := f"{url} {options}") not in engines:
            engines[key] = create(url, **options)
        return engines[key]

    sqlalchemy.create_engine = create_engine


class BeforeDagstersStorage:
    def find_spec(self, name, *_):
        if name == "dagster._core.storage.sql":
            reuse_engines(__import__("sqlalchemy"))


sys.meta_path.insert(0, BeforeDagstersStorage())
