"""The HTML report, and the small charts that other pages embed."""
