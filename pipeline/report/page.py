"""Joins the report's scripts and style into one page: to serve, or with its data and Plotly to mail."""

import json
import zlib
from base64 import b64encode
from importlib.resources import files
from pathlib import Path
from string import Template

from pipeline.markup import strict_json
from pipeline.queries.export import replacing
from pipeline.queries.published import published, settle_findings
from pipeline.report.answers import QUESTIONS

_ASSETS = files(__package__) / "assets"


def write_report(warehouse: str, output: Path, *, transcripts: bool = False) -> None:
    with published(warehouse) as connection:
        settle_findings(connection)
        answers = {
            name: {key: _packed(answer) for key, answer in question(connection, None).items()}
            for name, question in QUESTIONS.items()
            if transcripts or name != "transcripts"
        }
    page = _page(answers, f"<script>{plotly_script()}</script>", "")
    with replacing(output, warehouse) as draft:
        draft.write_text(page, encoding="utf-8")


def served_page() -> str:
    return _page(None, "", "'self'")


def plotly_script() -> str:
    from plotly.offline import get_plotlyjs

    script: str = get_plotlyjs()
    return script


def _page(answers: object, plotly: str, origin: str) -> str:
    # A page that is opened from a file may import no other file, so each module is its own address.
    modules = {
        f"report/{asset.name}": "data:text/javascript;charset=utf-8;base64,"
        + b64encode(asset.read_bytes() + f"//# sourceURL={asset.name}".encode()).decode()
        for asset in sorted(_ASSETS.iterdir(), key=lambda asset: asset.name)
        if asset.name.endswith(".js")
    }
    return Template((_ASSETS / "page.html").read_text("utf-8")).substitute(
        origin=origin,
        style=(_ASSETS / "style.css").read_text("utf-8"),
        modules=json.dumps({"imports": modules}),
        # Without a "<", no name can close the script element that holds it.
        answers=strict_json(answers).replace("<", "\\u003c"),
        plotly=plotly,
    )


def _packed(answer: object) -> str:
    """Each answer stays compressed until somebody looks at it."""
    return b64encode(zlib.compress(strict_json(answer).encode())).decode()
