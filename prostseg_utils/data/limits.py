"""The most that is read. Each limit is far above a real scan's, and is checked before any voxel is."""

from prostseg_utils.errors import InputError

MOST_VOXELS = 300_000_000
MOST_FILES = 20_000
MOST_UNZIPPED_BYTES = 8_000_000_000


def check_limit(source: object, count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(
            f"{source} holds more than {limit:,} {what}, the limit for one scan. "
            "Give one patient's T2 series alone. If this is one, its header is damaged: export it again."
        )
