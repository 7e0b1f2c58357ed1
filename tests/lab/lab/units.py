"""Sizes, times and rank sets, as scenarios write them."""

import random
import re

SECONDS_PER_UNIT = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "h": 3600.0}


def size(value: int | str) -> int:
    """Bytes: `KB` is 1000; `KiB` and a bare `K` are 1024."""
    match = re.fullmatch(r"([\d.]+) ?([KMG]?)(i?B?)", str(value))
    if not match:
        raise ValueError(f"{value!r} is not a size")
    number, prefix, suffix = match.groups()
    base = 1000 if suffix == "B" else 1024
    return int(float(number) * base ** " KMG".index(prefix or " "))


def seconds(value: str) -> float:
    """A time, or a random draw from a range of times."""
    ends = []
    for end in value.split(".."):
        match = re.fullmatch(r"([\d.]+)(ns|us|ms|s|m|h)", end)
        if not match:
            raise ValueError(f"{value!r} is not a time")
        ends.append(float(match[1]) * SECONDS_PER_UNIT[match[2]])
    return random.uniform(ends[0], ends[-1])


def microseconds(value: str) -> int:
    return int(seconds(value) * 1e6)


def rank_mask(value: int | str, total: int) -> int:
    """A rank set such as `0,4-7` or `1-`, with one bit per rank."""
    mask = 0
    for part in str(value).split(","):
        low, dash, high = part.partition("-")
        last = int(high) if high else total - 1 if dash else int(low)
        for rank in range(int(low), last + 1):
            mask |= 1 << rank
    return mask
