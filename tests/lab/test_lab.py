"""What can be checked of the lab without a real stack."""

import tomllib
import unittest
from pathlib import Path

from lab import agreement, emulated, emulated_plan, faults, plan, record, scenario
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
                if case.emulated:
                    emulated_plan.check(case)
                else:
                    for index in range(len(case.faults)):
                        faults.script(case, index)

    def test_a_key_that_would_be_ignored_is_refused(self) -> None:
        with self.assertRaisesRegex(ValueError, "queue_pairs"):
            scenario.parse('job.stack = "mpich-4.0"\ncluster.queue_pairs = 1')


class Emulating(unittest.TestCase):
    def case(self, text: str) -> scenario.Scenario:
        return scenario.parse(f'job.stack = "mpich-4.0"\ncluster.nodes = 2\n{text}')

    def test_only_what_needs_its_own_kernel_is_emulated(self) -> None:
        self.assertFalse(self.case("cluster.nofile = 64").emulated)
        for text in (
            'cluster.memory = "1GiB"',
            'cluster.network = [{ name = "rxe0", kind = "roce" }]',
            'fault = [{ kind = "limit", node = "n2", memlock = "64KiB" }]',
        ):
            with self.subTest(text):
                self.assertTrue(self.case(text).emulated)
                self.assertEqual(self.case(text).control_network, "eth0")

    def test_what_the_nodes_cannot_honour_is_refused(self) -> None:
        for text, reason in {
            'cluster.memory = "4GiB"': "memory above",
            'cluster.network = [{ name = "mlx5_0", kind = "roce" }]': "have only",
            'fault = [{ kind = "firewall", node = "n2" }]': "firewall",
            'fault = [{ kind = "link-down", node = "n2" }]': "without a step",
        }.items():
            with self.subTest(text), self.assertRaisesRegex(ValueError, reason):
                emulated_plan.check(self.case(text))

    def test_a_fault_changes_only_its_own_node(self) -> None:
        case = self.case("""cluster.memlock = 1024
            fault = [
                { kind = "limit", node = "n2", memlock = 64 },
                { kind = "env", node = "n2", env.UCX_TLS = "ud" },
            ]""")
        first, second = (emulated_plan.settings(case, host) for host in case.hosts)
        self.assertEqual((first["memlock"], first["env"]), (1024, {}))
        self.assertEqual((second["memlock"], second["env"]), (64, {"UCX_TLS": "ud"}))

    def test_the_kernel_s_queue_pairs_are_not_counted(self) -> None:
        counts = emulated.count_queue_pairs(
            "link rxe0/1 lqpn 1 type GSI state RTS sq-psn 0 comm [ib_core]\n"
            "link rxe0/1 lqpn 17 type UD state RTS sq-psn 9 pdn 3 pid 227 comm steps\n"
            "link rxe0/1 lqpn 18 rqpn 25 type RC state RTS sq-psn 9 pdn 3 pid 227 comm steps\n"
        )
        self.assertEqual(counts, {"queue-pairs": 2, "queue-pairs-rc": 1, "queue-pairs-ud": 1})


class Naming(unittest.TestCase):
    def test_a_case_has_the_name_given_or_its_file_s(self) -> None:
        self.assertEqual(record.names(["a.toml", "kill-4.0"]), {Path("a.toml"): "kill-4.0"})
        self.assertEqual(list(record.names(["in/a-4.0.toml", "b.toml"]).values()), ["a-4.0", "b"])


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

    def test_a_spent_retry_count_reads_the_same_on_any_adapter(self) -> None:
        soft = result("aborted", 6, "send completion with error: transport retry counter exceeded")
        mlx5 = result("aborted", 6, "Transport retry count exceeded on mlx5_0:1/IB (synd 0x15)")
        self.assertTrue(agreement.symptoms(soft))
        self.assertEqual(agreement.symptoms(soft), agreement.symptoms(mlx5))

    def test_runs_with_different_outcomes_are_not_recorded(self) -> None:
        with self.assertRaisesRegex(ValueError, "disagree"):
            agreement.expectations([result("aborted", 1), result("completed", 0)], None)
