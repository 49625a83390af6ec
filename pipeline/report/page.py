"""Joins the report's data, script, style and plotting library into one file."""

from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path
from string import Template

from pipeline.markup import strict_json
from pipeline.queries.export import replacing
from pipeline.queries.published import published
from pipeline.report.contents import gather_contents

SCRIPTS = ("elements.js", "tables.js", "charts.js", "pages.js")


def write_report(warehouse: str, output: Path) -> None:
    from plotly.offline import get_plotlyjs

    with published(warehouse) as connection:
        contents = gather_contents(connection)
    page = Template(_asset("page.html")).substitute(
        made_at=f"{datetime.now(UTC):%Y-%m-%d %H:%M}",
        style=_asset("style.css"),
        # Without a "<", no name can close the script element that holds it.
        contents=strict_json(contents).replace("<", "\\u003c"),
        script="\n".join(['(() => {\n"use strict";', *map(_asset, SCRIPTS), "})();"]),
        plotly=get_plotlyjs(),
    )
    with replacing(output, warehouse) as draft:
        draft.write_text(page, encoding="utf-8")


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")
