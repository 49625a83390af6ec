"""The `epochal` command: finds the subcommand, and turns failures into a sentence and an exit status."""

import io
import os
import sys
from importlib import import_module
from typing import NoReturn

import click

from pipeline.config import nearest
from pipeline.errors import EpochalError, UsageError
from pipeline.markup import printable
from pipeline.parsing.process_tuning import tune_for_ingestion

# Each is a module here with a function of the same name, imported only when it is asked for.
COMMANDS = (
    "ingest",
    "ui",
    "runs",
    "show",
    "leaderboard",
    "best",
    "compare",
    "table",
    "errors",
    "sweep",
    "findings",
    "check",
    "sql",
    "inspect",
    "report",
    "forget",
)
INTERRUPTED = 130


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            if not ctx.resilient_parsing and (close := nearest(cmd_name, COMMANDS)):
                ctx.fail(f"There is no command '{printable(cmd_name)}'; did you mean '{close}'?")
            return None
        command: click.Command = getattr(import_module(f"{__name__}.{cmd_name}"), cmd_name)
        if ctx.resilient_parsing:
            import_module(f"{__name__}.completion").complete_runs(command)
        return command

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
            sys.stdout.flush()
        except EpochalError as error:
            _fail(str(error), 2 if isinstance(error, UsageError) else 1)
        except KeyboardInterrupt:
            _fail("Interrupted.", INTERRUPTED)
        except RuntimeError as error:
            # This is how DuckDB passes on a Ctrl-C that came during a query.
            if str(error) != "Query interrupted":
                raise
            _fail("Interrupted.", INTERRUPTED)
        except BrokenPipeError:
            # The reader, such as `head`, has all that it wants. Python must not flush to it again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except OSError as error:
            _fail(": ".join(str(part) for part in (error.filename, error.strerror or error) if part) + ".", 1)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="epochal", prog_name="epochal")
def epochal() -> None:
    """Turn raw training logs into a warehouse of curves, best checkpoints and leaderboards."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if sys.argv[1:2] == ["ingest"] and "--dagster" not in sys.argv:
        tune_for_ingestion()
    epochal(prog_name="epochal")


def _fail(message: str, status: int) -> NoReturn:
    click.echo(f"Error: {printable(message)}", err=True)
    sys.exit(status)
