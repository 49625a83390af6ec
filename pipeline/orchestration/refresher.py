"""The resource through which the steps, the sensor and the schedule find their configuration."""

import contextlib
import os
from collections.abc import Sequence

import dagster as dg
from pydantic import Field

from pipeline.config import DEFAULT_CONFIG, DEFAULT_WAREHOUSE, Config, config_path, load_config
from pipeline.errors import UsageError
from pipeline.state.tally import Refresh

AnyPath = str | os.PathLike[str]


class Refresher(dg.ConfigurableResource["Refresher"]):
    """One Epochal warehouse, and the logs that it is made from."""

    warehouse: str = Field(description="The DuckDB file.")
    roots: list[str] = Field(description="The directories and buckets that hold the logs.")
    config_file: str = Field(description="It is read anew at each use, so an edit needs no restart.")
    is_config_optional: bool = Field(description="Whether to use the defaults while that file is not there.")
    overrides: list[str] = Field(
        description="Which of `warehouse` and `roots` beat the file. The others are shown as it gave them "
        "when the definitions were loaded."
    )

    def load_config(self) -> Config:
        is_absent = self.is_config_optional and not os.path.isfile(self.config_file)
        return load_config(
            None if is_absent else self.config_file,
            warehouse=self.warehouse if "warehouse" in self.overrides else None,
            roots=self.roots if "roots" in self.overrides else (),
        )

    def note_refresh(self, tally: Refresh) -> None:
        """Called with the result of each refresh, for a caller that runs the job in its own process."""


def locate(
    config: AnyPath | None, warehouse: AnyPath | None, roots: Sequence[AnyPath], directory: AnyPath = "."
) -> tuple[Refresher, Config]:
    """The resource, and the configuration as it is now. `directory` is where an unnamed file may appear."""
    is_named = bool(config or os.environ.get("EPOCHAL_CONFIG"))
    file = config_path(config if is_named else os.path.join(directory, DEFAULT_CONFIG))
    warehouse = warehouse or os.environ.get("EPOCHAL_WAREHOUSE")
    # A mistake in the file must not keep the definitions from loading, or no run could report it.
    settings = load_config(os.devnull, warehouse=warehouse or DEFAULT_WAREHOUSE, roots=roots)
    with contextlib.suppress(UsageError):
        settings = load_config(file, warehouse=warehouse, roots=roots)
    refresher = Refresher(
        warehouse=settings.warehouse.path,
        roots=list(settings.roots),
        config_file=str(file),
        is_config_optional=not is_named,
        overrides=[name for name, given in (("warehouse", warehouse), ("roots", roots)) if given],
    )
    return refresher, settings
