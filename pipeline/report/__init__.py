"""The HTML report, and the small charts that other pages embed."""

from pipeline.report.page import write_report

__all__ = ["write_report"]
