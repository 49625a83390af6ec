"""Has the shell complete run ids, wherever a command takes a RUN."""

from contextlib import suppress

import click
from click.shell_completion import CompletionItem

from pipeline.cli.options import open_warehouse
from pipeline.errors import EpochalError
from pipeline.store.connection import rows


class RunId(click.types.StringParamType):
    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        # An error would be printed into the line that is being typed.
        with (
            suppress(EpochalError),
            open_warehouse(ctx.params.get("warehouse"), ctx.params.get("config_file")) as connection,
        ):
            sql = "select run_id from ingested.runs where starts_with(run_id, ?) order by run_id"
            found = rows(connection, sql, [incomplete])
            return [CompletionItem(run_id) for (run_id,) in found if run_id.isprintable()]
        return []


def complete_runs(command: click.Command) -> None:
    for parameter in command.params:
        if (parameter.metavar or "").strip("[].") == "RUN":
            parameter.type = RunId()
