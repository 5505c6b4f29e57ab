"""Refuses a run that cannot fit in memory, before it starts."""

import os
from pathlib import Path

from gbsr_tf.common.errors import UserError
from gbsr_tf.settings.config import Config

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def least_bytes(config: Config, users: int, items: int, pairs: int) -> dict[str, int]:
    """Returns what each setting costs at the least, so that no run which would fit is refused."""
    needs = {}
    if config.is_trained:
        # E⁰, Adam's two moments, and a product's input and output. A gate keeps every layer.
        tables = 5 + (config.layers if config.uses_hsic else 1)
        needs["dim"] = 4 * tables * (users + items) * config.dim
        # The batch's vectors, their gradients, and what lies between.
        needs["batch_size"] = 4 * 8 * min(config.batch_for(pairs), pairs) * config.dim
    if "spectral" in config.weight_bounds():
        needs["spectral_rank"] = 4 * 3 * items * min(config.spectral_rank[0], 2 * min(users, items))
    return needs


def machine_bytes() -> int | None:
    """Returns the memory of this machine, or of this container if that is less. Windows: None."""
    if not hasattr(os, "sysconf"):
        return None
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    if _CONTAINER_LIMIT.exists() and (text := _CONTAINER_LIMIT.read_text().strip()).isdecimal():
        limits.append(int(text))
    return min(limits)


def check_memory(config: Config, users: int, items: int, pairs: int) -> None:
    needs, available = least_bytes(config, users, items, pairs), machine_bytes()
    if available and sum(needs.values()) > available:
        raise UserError(
            f"For {users:,} users and {items:,} items this run needs at least "
            f"{sum(needs.values()) / 1e9:,.1f} GB of memory, and there are {available / 1e9:,.1f}. "
            f"Lower --{max(needs, key=needs.__getitem__)}."
        )
