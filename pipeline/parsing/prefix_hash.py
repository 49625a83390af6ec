"""A hash of a file's first bytes, which tells a file that grew from one that was rewritten."""

from typing import BinaryIO

import xxhash

from pipeline import limits

WHOLE_UP_TO_BYTES = 4 * limits.MIB
N_WINDOWS = 32
WINDOW_BYTES = 32 * 1024


def prefix_hash(file: BinaryIO, size: int) -> str:
    """Hashes the first `size` bytes. Many bytes are only sampled, both ends included, to keep it cheap."""
    hasher = xxhash.xxh3_64()
    if size <= WHOLE_UP_TO_BYTES:
        file.seek(0)
        hasher.update(file.read(size))
    else:
        for window in range(N_WINDOWS):
            file.seek((size - WINDOW_BYTES) * window // (N_WINDOWS - 1))
            hasher.update(file.read(WINDOW_BYTES))
    return hasher.hexdigest()
