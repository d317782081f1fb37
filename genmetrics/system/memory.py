"""How much more memory this process may take."""

from collections.abc import Iterator
from pathlib import Path

import psutil

MEMBERSHIP, GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# For versions 2 and 1 of Linux's control groups: the limit's file, the usage's file, and the prefix in memory.stat
FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def _room_in_groups() -> Iterator[int]:
    """Under each limit that a container or a batch job sets. Cached files count as free, since they give way."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else []:
        _, controller, path = line.split(":", 2)
        if controller not in FILES:
            continue
        limit, usage, prefix = FILES[controller]
        for group in (Path(path), *Path(path).parents):
            folder = GROUPS / controller / group.relative_to("/")
            try:
                room = int((folder / limit).read_text()) - int((folder / usage).read_text())
                stat = dict(entry.split() for entry in (folder / "memory.stat").read_text().splitlines())
            except (OSError, ValueError):  # a group outside the container, or a limit of "max"
                continue
            yield max(0, room + sum(int(stat.get(f"{prefix}{state}_file", 0)) for state in ("active", "inactive")))


def available_memory() -> int:
    """In bytes."""
    return min([psutil.virtual_memory().available, *_room_in_groups()])
