"""The limits on input that docs/data.md states."""

from textweave.runtime.errors import TextweaveError

MAX_TEXT_CHARACTERS = 5_000_000
MAX_LINE_CHARACTERS = 8 * MAX_TEXT_CHARACTERS
MAX_CLASSES = 10_000
MAX_JSON_DEPTH = 64
MAX_WHOLE_FILE_BYTES = 512 * 2**20
MAX_SHEET_CELLS = 30_000_000
MAX_COMPRESSION_RATIO = 500
UNCHECKED_DECOMPRESSED_BYTES = 128 * 2**20


def check_compression_ratio(name: str, compressed_bytes: int, decompressed_bytes: int) -> None:
    if decompressed_bytes > UNCHECKED_DECOMPRESSED_BYTES + MAX_COMPRESSION_RATIO * compressed_bytes:
        raise TextweaveError(
            f"{name} unpacks to over {MAX_COMPRESSION_RATIO} times its size, which is the limit. "
            "If the file is valid, save it as plain CSV."
        )


def check_file_size(name: str, byte_count: int) -> None:
    if byte_count > MAX_WHOLE_FILE_BYTES:
        raise TextweaveError(
            f"{name} has {byte_count // 2**20:,} MB; the limit for a format that is read whole is "
            f"{MAX_WHOLE_FILE_BYTES // 2**20} MB. Save it as CSV or JSON Lines."
        )
