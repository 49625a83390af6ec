"""Python runs this first in each process that a test starts.

Dagster, MLflow and the like are a million objects, and searching them for garbage is a quarter of an import.
"""

import atexit
import gc
import sys
from importlib import import_module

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


def reuse_migrations(script):
    """Dagster also loads its ninety migrations again whenever it looks at a database's version."""
    load, loaded = script.ScriptDirectory.from_config, {}

    def from_config(config):
        if (key := config.get_main_option("script_location")) not in loaded:
            loaded[key] = load(config)
        return loaded[key]

    script.ScriptDirectory.from_config = from_config


class BeforeDagstersStorage:
    def find_spec(self, name, *_):
        if name == "dagster._core.storage.sql":
            reuse_engines(import_module("sqlalchemy"))
            reuse_migrations(import_module("alembic.script"))


sys.meta_path.insert(0, BeforeDagstersStorage())
