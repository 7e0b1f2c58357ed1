"""Draws a scenario for each seed from FIRST to LAST, runs it for real, and saves it in DIR.

`rankfall test DIR` then counts those on which most simulated runs show what every real one did.
Seeds that DIR has are passed over. Keep the machine quiet meanwhile.
"""

import argparse
import tempfile
from pathlib import Path

from . import agreement, draw
from .record import expect_block, write_whole
from .result import real_run


def recording(seed: int, count: int) -> str:
    """A hang takes the whole time limit, so it is run only twice."""
    source = draw.scenario(seed)
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as scenario:
        scenario.write(source)
        scenario.flush()
        runs = [real_run(Path(scenario.name))]
        repeats = min(count, 2) if runs[0].outcome == "timed-out" else count
        runs += [real_run(Path(scenario.name)) for _ in range(1, repeats)]
    agreed = agreement.expectations(runs, None)[0] | {"runs": "most"}
    return f"# Real runs: {agreement.tally(runs)}.\n{source}{expect_block(agreed)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int, metavar="FIRST")
    parser.add_argument("last", type=int, metavar="LAST")
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("--runs", type=int, default=3, metavar="N", help="default: 3")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for seed in range(arguments.first, arguments.last + 1):
        path = arguments.folder / f"random-{seed}.toml"
        try:
            if not path.exists():
                write_whole(path, recording(seed, arguments.runs))
            print(f"{path.stem}: saved", flush=True)
        except ValueError as error:
            print(f"{path.stem}: left out, since {error}", flush=True)
        except OSError as error:
            parser.exit(1, f"sample: {error}\n")
