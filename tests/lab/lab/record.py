"""Runs a scenario several times on its real stack, and saves it in scenarios/recorded.

NAME.toml is the scenario with the tally of the runs and what they agreed on; NAME.log is one run's
output. Of the scenario's own [[expect]] blocks only `cause` is kept, since no real run reports it.
Given several scenarios and no NAME, it names each after its file, and boots emulated nodes once.
"""

import argparse
import dataclasses
import json
import re
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path

from . import agreement
from .places import SOURCE
from .result import Result, real_run, real_runs
from .scenario import Table, parse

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


def save(source: str, runs: list[Result], folder: Path, name: str) -> str:
    given = tomllib.loads(source).get("expect", [])
    cause = next((block["cause"] for block in given if "cause" in block), None)
    blocks = "".join(map(expect_block, agreement.expectations(runs, cause)))
    body = EXPECT_BLOCK.sub("", OLD_TALLY.sub("", source)).strip()
    tally = agreement.tally(runs)
    write_whole(folder / f"{name}.toml", f"# Real runs: {tally}.\n{body}\n{blocks}")
    log_file = folder / f"{name}.log"
    if log := max(runs, key=lambda run: len(agreement.symptoms(run))).log:
        write_whole(log_file, "\n".join(log) + "\n")
    else:
        log_file.unlink(missing_ok=True)
    return tally


def run_all(sources: dict[Path, str], count: int) -> Iterator[tuple[Path, list[Result]]]:
    emulated = [path for path, source in sources.items() if parse(source).emulated]
    for path in sources:
        if path not in emulated:
            yield path, [real_run(path) for _ in range(count)]
    results = real_runs([path for path in emulated for _ in range(count)])
    for path in emulated:
        yield path, [next(results) for _ in range(count)]


def names(words: list[str]) -> dict[Path, str]:
    if len(words) == 2 and not words[1].endswith(".toml"):
        return {Path(words[0]): words[1]}
    return {Path(word): Path(word).stem for word in words}


def record(cases: dict[Path, str], count: int, folder: Path, keep_results: bool) -> bool:
    """A case whose runs disagree is not saved, and does not stop the others."""
    sources = {path: path.read_text(encoding="utf-8-sig") for path in cases}
    folder.mkdir(parents=True, exist_ok=True)
    all_saved = True
    for path, runs in run_all(sources, count):
        name = cases[path]
        if keep_results:
            results = json.dumps([dataclasses.asdict(run) for run in runs], indent=1)
            write_whole(folder / f"{name}.json", results + "\n")
        try:
            print(f"{name}: {save(sources[path], runs, folder, name)}", flush=True)
        except ValueError as error:
            print(f"record: {path}: {error}", file=sys.stderr)
            all_saved = False
    return all_saved


def main() -> None:
    usage = "%(prog)s [options] SCENARIO NAME\n       %(prog)s [options] SCENARIO..."
    parser = argparse.ArgumentParser(description=__doc__, usage=usage)
    parser.add_argument("words", nargs="+", help=argparse.SUPPRESS)
    parser.add_argument("--runs", type=int, default=3, metavar="N", help="default: 3")
    parser.add_argument("--into", type=Path, default=RECORDED, metavar="DIR", help="save there")
    parser.add_argument("--json", action="store_true", help="save every result too, as NAME.json")
    arguments = parser.parse_args()
    cases = names(arguments.words)
    if arguments.runs < 2:
        parser.error("it takes at least two runs to agree")
    if not all(re.fullmatch(r"\w[\w.-]*", name) for name in cases.values()):
        parser.error("NAME takes letters, digits, dots and dashes")
    if len(set(cases.values())) < len(cases):
        parser.error("two scenarios have the same name")
    try:
        parser.exit(0 if record(cases, arguments.runs, arguments.into, arguments.json) else 1)
    except (OSError, ValueError) as error:
        parser.exit(1, f"record: {error}\n")
