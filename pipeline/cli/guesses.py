"""Says why a file is in its run, and prints the `[[files]]` blocks that would overrule a guess."""

import re
from collections.abc import Sequence

import click

from pipeline.cli.printing import print_lines, print_prose, print_section
from pipeline.config import FileSettings
from pipeline.markup import counted, printable, strict_json
from pipeline.queries.published import Record

MAX_BLOCKS = 5


def why_in_run(file: Record) -> str:
    reason: str = file["joined_by"] or "the run's only file"
    return f"{reason} (its place or its reading is a guess)" if file["is_guess"] else reason


def print_overrules(guesses: Sequence[Record]) -> None:
    if not guesses:
        return
    print_section("Guesses that could change a rank")
    print_prose("If one is wrong, add its block to the configuration and ingest again.")
    for guess in guesses[:MAX_BLOCKS]:
        click.echo()
        # Never wrapped, so that it can be pasted.
        print_lines([printable(f"# {guess['run_id']}: {guess['caveat']}"), *files_block(guess)])
    if n_more := len(guesses[MAX_BLOCKS:]):
        click.echo()
        print_prose(f"And {counted(n_more, 'more file')}; see `epochal sql derived.guesses`.")


def files_block(guess: Record) -> list[str]:
    """The lines of TOML that match this one file, whatever its name holds."""
    under_root = FileSettings.matched_text(guess["source_path"], guess["root"])
    pattern = re.sub(r"[*?[]", r"[\g<0>]", under_root)
    return ["[[files]]", f"match = {strict_json(pattern)}", f'one_run_per = "{guess["one_run_per"]}"']
