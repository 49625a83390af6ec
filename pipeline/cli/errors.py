"""`epochal errors`"""

from collections.abc import Iterator

import click

from pipeline.cli.options import dataset_option, format_option, location_options, open_warehouse
from pipeline.cli.printing import note, print_heading, print_lines, print_records, print_rows
from pipeline.errors import EpochalError
from pipeline.markup import counted, listed, printable
from pipeline.queries import decodings
from pipeline.queries.lookups import find_run
from pipeline.queries.published import Record
from pipeline.store.connection import Connection

COLUMNS = (
    "dataset",
    "variant",
    "metric",
    "kind",
    "count",
    "reference",
    "hypothesis",
    "utterance_id",
    "n_tokens",
)
WORST = "utterance"


@click.command()
@click.argument("name", metavar="RUN")
@dataset_option
@click.option("--mode", metavar="NAME", help="Only this decoding mode, or this whole variant.")
@click.option("--metric", metavar="NAME", help="Only this error rate, such as cer.")
@click.option("--top", type=click.IntRange(min=1), default=10, metavar="N", help="Of each kind. Default: 10.")
@format_option
@location_options
def errors(
    name: str,
    dataset: str | None,
    mode: str | None,
    metric: str | None,
    top: int,
    output_format: str,
    warehouse: str | None,
    config_file: str | None,
) -> None:
    """Show a run's commonest substitutions, deletions and insertions, and its worst utterances."""
    with open_warehouse(warehouse, config_file) as connection:
        run_id = find_run(connection, name)
        decodings.require_results(connection)
        known = [d for d in decodings.decodings_of(connection, [run_id]).records if d["decoding_id"]]
        wanted = [
            decoding
            for decoding in known
            if dataset in (None, decoding["dataset"])
            and metric in (None, decoding["metric"])
            and (mode == decoding["variant"] or (decoding["is_chosen"] and mode in (None, decoding["mode"])))
        ]
        if not wanted:
            titles = listed([decodings.title_of(decoding) for decoding in known]) or "none"
            raise EpochalError(f"{run_id} has no such decoding with utterances; it has {titles}.")
        found = [(decoding, list(_errors(connection, decoding, top))) for decoding in wanted]
    if output_format == "table":
        for decoding, records in found:
            _print_decoding(decoding, records)
    else:
        rows = ([(decoding | r).get(c) for c in COLUMNS] for decoding, records in found for r in records)
        print_rows(COLUMNS, rows, output_format)
    if any(record["reference"] is None for _, records in found for record in records):
        note("The warehouse holds no transcripts, because of `[utterances] text = false`.")


def _errors(connection: Connection, decoding: Record, top: int) -> Iterator[Record]:
    confusions = decodings.confusions(connection, decoding["decoding_id"])
    for kind in decodings.KINDS.values():
        for confusion, count in decodings.commonest(confusions, kind, top):
            yield confusion._asdict() | {"count": count, "n_tokens": None}
    for utterance in decodings.worst_utterances(connection, decoding["decoding_id"], top).records:
        yield utterance | {"kind": WORST, "count": utterance["n_errors"]}


def _print_decoding(decoding: Record, records: list[Record]) -> None:
    print_heading(f"{decodings.title_of(decoding)}: {decoding['value']:.2f}")
    click.echo(f"{counted(decoding['n_errors'], 'error')} in {counted(decoding['n_tokens'], 'token')}\n")
    for kind in decodings.KINDS.values():
        if own := [record for record in records if record["kind"] == kind]:
            total = decoding[f"n_{kind}s"]
            print_heading(f"{kind}s" if total is None else counted(total, kind))
            print_records(own, ("count", "reference", "hypothesis"))
            click.echo()
    for number, worst in enumerate(record for record in records if record["kind"] == WORST):
        if number == 0:
            print_heading("The worst utterances")
        lines = [f"{worst['utterance_id']}: {counted(worst['count'], 'error')} in {worst['n_tokens']:,}"]
        if worst["reference"] is not None:
            lines += [f"  ref: {worst['reference']}", f"  hyp: {worst['hypothesis']}"]
        print_lines(map(printable, lines))
    click.echo()
