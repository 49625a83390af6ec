"""Bounds on input, set above what real logs reach. A file past one is refused; the rest load."""

MIB = 1 << 20

MAX_RECORD_BYTES = 32 * MIB
MAX_DOCUMENT_BYTES = 256 * MIB
MAX_SETTINGS_BYTES = 8 * MIB
MAX_NESTING = 100
MAX_YAML_NODES = 500_000
MAX_YAML_CHARACTERS = 32 * MIB
MAX_HISTORY_VALUES = 2_000_000
MAX_SERIES = 10_000
MAX_RUNS_IN_A_FILE = 5_000
MAX_DECOMPRESSION_RATIO = 500
# Small repetitive files compress very well, so the ratio applies only beyond this size.
DECOMPRESSION_ALLOWANCE_BYTES = 64 * MIB
# A reader's work goes by lines, and lines that say something different do not compress this well.
MAX_LINES_PER_COMPRESSED_BYTE = 10
DECOMPRESSION_ALLOWANCE_LINES = 1_000_000
MAX_REJECTIONS = 100_000
# Of processor time, beyond a millisecond for each line that a pattern is tried on.
MAX_SEARCH_SECONDS = 2.0
