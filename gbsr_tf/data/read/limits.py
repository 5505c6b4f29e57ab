"""How large one source may be. Each limit is checked before the rows are held in memory."""

from gbsr_tf.common.errors import UserError

MAX_ROWS = 50_000_000
MAX_BYTES = 4 * 2**30
MAX_LINE_LENGTH = 2**22
MAX_COLUMNS = 1_000


def check_limit(label: object, size: int, limit: int, unit: str) -> None:
    """Refuses the source called `label` if `size` is above `limit`."""
    if size > limit:
        raise UserError(
            f"{label} is past the limit of {limit:,} {unit}. "
            "Keep only the rows and columns that you need."
        )
