"""Links from the assets' pages to the report that `epochal ui` serves."""

import os

import dagster as dg

REPORT_VARIABLE = "EPOCHAL_UI_REPORT"
"""How `epochal ui` hands Dagster's processes the report's address."""
_PAGES = {
    "main.best_checkpoints": "leaderboards",
    "main.decoding_pairs": "compare",
    "main.decodings": "table",
    "main.findings": "findings",
    "main.group_leaderboard": "leaderboards",
    "main.leaderboard": "leaderboards",
    "main.param_effects": "sweep",
    "main.rejected_records": "rejected",
    "main.source_files": "rejected",
}


def report_link(table: str | None = None) -> dict[str, dg.UrlMetadataValue]:
    """For a definition's metadata, since the address in a past run's may no longer be served."""
    address = os.environ.get(REPORT_VARIABLE)
    if not address or (table and not table.startswith("main.")):
        return {}
    page = f"#{_PAGES.get(table, 'runs')}" if table else ""
    return {"live report": dg.MetadataValue.url(address + page)}
