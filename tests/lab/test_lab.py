"""What can be checked of the lab without a real stack."""

import tomllib
import unittest

from lab import agreement, faults, plan, record, scenario
from lab.result import Outcome, Result


def result(outcome: Outcome, status: int | None, *log: str) -> Result:
    return Result(outcome, status, 0, {"exit 3": "1", "SIGKILL": "0"}, list(log), [])


class Planning(unittest.TestCase):
    def test_every_recorded_case_can_be_planned(self) -> None:
        paths = sorted(record.RECORDED.glob("*.toml"))
        self.assertTrue(paths)
        for path in paths:
            with self.subTest(path.name):
                case = scenario.parse(path.read_text())
                self.assertGreaterEqual(len(plan.text(case).splitlines()), len(case.steps))
                for index in range(len(case.faults)):
                    faults.script(case, index)

    def test_a_key_that_would_be_ignored_is_refused(self) -> None:
        with self.assertRaisesRegex(ValueError, "memlock"):
            scenario.parse('job.stack = "mpich-4.0"\ncluster.memlock = 1')


class Agreeing(unittest.TestCase):
    def test_only_what_all_runs_showed_is_expected_of_every_seed(self) -> None:
        runs = [result("aborted", 3), result("aborted", 9, "= BAD TERMINATION")]
        text = "".join(map(record.expect_block, agreement.expectations(runs, None)))
        every, some = tomllib.loads(text)["expect"]
        self.assertNotIn("exit", every)
        self.assertNotIn("log", every)
        self.assertEqual(every["ends"], {"exit 3": "1"})
        self.assertEqual(every["runs"], "every")
        self.assertEqual(some, {"runs": "some", "log": ["BAD TERMINATION"]})

    def test_runs_with_different_outcomes_are_not_recorded(self) -> None:
        with self.assertRaisesRegex(ValueError, "disagree"):
            agreement.expectations([result("aborted", 1), result("completed", 0)], None)
