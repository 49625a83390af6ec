"""What one warehouse's definitions are called, so that several can share a deployment."""

import re
from dataclasses import dataclass

import dagster as dg

JOB, STEP, RESOURCE = "ingest", "refresh", "refresher"


@dataclass(frozen=True)
class Names:
    prefix: tuple[str, ...] = ()

    def key(self, table: str) -> dg.AssetKey:
        """The asset of a table, which is given with its schema, or of anything else."""
        return dg.AssetKey([*self.prefix, *table.removeprefix("main.").split(".")])

    def of(self, name: str) -> str:
        """For a job, op, sensor, schedule, resource or group."""
        return "_".join([*(re.sub(r"(?a)\W", "_", part) for part in self.prefix), name])
