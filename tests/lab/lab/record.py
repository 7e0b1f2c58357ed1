"""Runs a scenario several times on its real stack, and saves it in scenarios/recorded.

NAME.toml is the scenario with the tally of the runs and what they agreed on; NAME.log is one run's
output. Of the scenario's own [[expect]] blocks only `cause` is kept, since no real run reports it.
"""

import argparse
import json
import re
import tomllib
from pathlib import Path

from . import agreement
from .places import SOURCE
from .result import real_run
from .scenario import Table

RECORDED = SOURCE.parent.parent / "scenarios/recorded"
OLD_TALLY = re.compile(r"\A# Real runs:.*\n")
EXPECT_BLOCK = re.compile(r"^\[\[expect\]\].*\n?(?:(?!\[).*\n?)*", re.MULTILINE)


def toml_value(value: object) -> str:
    if isinstance(value, dict):
        pairs = (f"{json.dumps(key)} = {json.dumps(item)}" for key, item in value.items())
        return "{ " + ", ".join(pairs) + " }"
    return json.dumps(value)


def expect_block(block: Table) -> str:
    lines = (f"{key} = {toml_value(value)}\n" for key, value in block.items())
    return "\n[[expect]]\n" + "".join(lines)


def write_whole(path: Path, text: str) -> None:
    draft = path.with_name(path.name + ".part")
    draft.write_text(text)
    draft.replace(path)


def record(scenario: Path, name: str, count: int) -> str:
    source = scenario.read_text(encoding="utf-8-sig")
    given = tomllib.loads(source).get("expect", [])
    cause = next((block["cause"] for block in given if "cause" in block), None)
    runs = [real_run(scenario) for _ in range(count)]
    blocks = "".join(map(expect_block, agreement.expectations(runs, cause)))
    body = EXPECT_BLOCK.sub("", OLD_TALLY.sub("", source)).strip()
    tally = agreement.tally(runs)
    write_whole(RECORDED / f"{name}.toml", f"# Real runs: {tally}.\n{body}\n{blocks}")
    log_file = RECORDED / f"{name}.log"
    if log := max(runs, key=lambda run: len(agreement.symptoms(run))).log:
        write_whole(log_file, "\n".join(log) + "\n")
    else:
        log_file.unlink(missing_ok=True)
    return tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenario", type=Path)
    parser.add_argument("name", metavar="NAME")
    parser.add_argument("--runs", type=int, default=3, metavar="N", help="default: 3")
    arguments = parser.parse_args()
    if arguments.runs < 2:
        parser.error("it takes at least two runs to agree")
    if not re.fullmatch(r"\w[\w.-]*", arguments.name):
        parser.error("NAME takes letters, digits, dots and dashes")
    try:
        print(f"{arguments.name}: {record(arguments.scenario, arguments.name, arguments.runs)}")
    except (OSError, ValueError) as error:
        parser.exit(1, f"record: {arguments.scenario}: {error}\n")
