"""Runs the named benchmarks and prints a Markdown table."""

import compileall
import os
import platform
import tempfile
from pathlib import Path

import click
import psutil

import pipeline
from benchmarks.bench import Bench, Row
from benchmarks.corpora import Corpora
from benchmarks.measure import BenchmarkFailed, Cost
from benchmarks.suites import LARGE, USUAL

SUITES = {suite.__name__.replace("_", "-"): suite for suite in (*USUAL, *LARGE)}
COLUMNS = ("Work", "Points", "Size", "Just reading", "Epochal", "Rival", "Its cost", "Result", "Target")
_LISTING = "\n".join(
    f"{name:12} {suite.__doc__}{' Only by name.' * (suite in LARGE)}" for name, suite in SUITES.items()
)


def _described(cost: Cost) -> str:
    return (
        f"{cost.seconds:.2f} s, {cost.peak_bytes / 1e6:,.0f} MB, {cost.cpu_seconds / cost.seconds:.1f} cores"
    )


def _cells(row: Row) -> tuple[str, ...]:
    data = (f"{row.n_points:,}", f"{row.n_bytes / 1e6:,.0f} MB", f"{row.read_seconds:.2f} s")
    return (
        row.work,
        *data,
        _described(row.cost),
        row.rival,
        _described(row.rival_cost),
        row.result,
        row.target,
    )


def _print_row(cells: tuple[str, ...]) -> None:
    click.echo(f"| {' | '.join(cells)} |")


@click.command(epilog=f"\b\n{_LISTING}")
@click.argument("names", nargs=-1, type=click.Choice(list(SUITES)), metavar="[NAME]...")
@click.option("--scale", type=click.FloatRange(0, min_open=True), default=1.0, help="Multiplies the data.")
@click.option("--repeats", type=click.IntRange(1), default=3, show_default=True, help="Runs of each process.")
@click.option(
    "--data",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    default=Path(__file__).with_name("data"),
    envvar="EPOCHAL_BENCHMARK_DATA",
    show_envvar=True,
    help="Where generated logs are kept; benchmarks/data by default.",
)
def main(names: tuple[str, ...], scale: float, repeats: int, data: Path) -> None:
    """Times whole Epochal processes in turn with their rivals, with the logs in the page cache."""
    click.echo(
        f"{os.cpu_count()} cores, {psutil.virtual_memory().total / 1e9:.0f} GB, {platform.system()} "
        f"{platform.machine()}, Python {platform.python_version()}, scale {scale:g}. Each cost is the median "
        f"time of {repeats}, the peak memory summed over processes, and the cores kept busy.\n"
    )
    _print_row(COLUMNS)
    _print_row(("---",) * len(COLUMNS))
    # As pip does for an installed package and for the rivals; a checkout may be barred from caching it.
    compileall.compile_dir(Path(pipeline.__file__).parent, quiet=1)
    data.mkdir(parents=True, exist_ok=True)
    for suite in [SUITES[name] for name in names] or USUAL:
        # Beside the data, because the system's temporary directory may be held in memory.
        with tempfile.TemporaryDirectory(dir=data) as scratch:
            try:
                for row in suite(Bench(Corpora(data, scale), Path(scratch), repeats)):
                    _print_row(_cells(row))
            except BenchmarkFailed as error:
                raise click.ClickException(str(error)) from None


if __name__ == "__main__":
    main()
