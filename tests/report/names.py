"""Awkward names in the logs that the report is tested on."""

SCRIPT = "</script><script>alert(2)</script>"
BLANKS = "two  blanks"
LONG_IDS = [
    f"sweep/{'a_long_name_' * 5}{word}_{'and_it_goes_on_' * 4}"[:127] for word in ("v", "w", "x", "y")
]
