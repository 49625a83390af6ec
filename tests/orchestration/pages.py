"""Reads what an asset's page shows."""

import base64


def cells(table, *columns):
    return [tuple(record.data[column] for column in columns) for record in table.records]


def svg(chart):
    return base64.b64decode(chart.partition("base64,")[2].rstrip(")")).decode()
