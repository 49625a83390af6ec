"""A temporary root and warehouse, driven as a user would."""

import json
import os
from pathlib import Path

from pipeline.config import load_config
from pipeline.refresh import refresh
from pipeline.store.connection import attached, rows


class Lab:
    def __init__(self, directory):
        self.directory = Path(directory).resolve()
        self.root = self.directory / "exp"
        self.root.mkdir(parents=True, exist_ok=True)
        self.warehouse = self.directory / "warehouse" / "experiments.duckdb"
        self.config_file = self.directory / "epochal.toml"
        self.configure("")

    def configure(self, text):
        self.config_file.write_text(text)

    def config(self, *roots, **overrides):
        return load_config(
            self.config_file, warehouse=self.warehouse, roots=roots or [self.root], **overrides
        )

    def write(self, name, content, modified_at=None):
        """Text, bytes, or a list of objects to write as JSON lines."""
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(_as_bytes(content))
        if modified_at is not None:
            os.utime(path, (modified_at, modified_at))
        return path

    def write_all(self, files, under=""):
        for name, content in files.items():
            self.write(Path(under, name), content)

    def append(self, name, content):
        with (self.root / name).open("ab") as file:
            file.write(_as_bytes(content))

    def refresh(self, *roots, **options):
        return refresh(self.config(*roots), **options)

    def query(self, sql, *parameters):
        with attached(self.warehouse, read_only=True, is_brief=True) as connection:
            return rows(connection, sql, parameters)

    def column(self, sql, *parameters):
        return [row[0] for row in self.query(sql, *parameters)]

    def scalar(self, sql, *parameters):
        (value,) = self.column(sql, *parameters)
        return value


def _as_bytes(content):
    if isinstance(content, list):
        content = "".join(json.dumps(record) + "\n" for record in content)
    return content.encode() if isinstance(content, str) else content
