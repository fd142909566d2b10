"""Runs numba-cuda's own tests of the driver, and writes each one's outcome and name to a file.

Usage: numba_suite.py OUTCOMES [arguments for pytest]
"""

import sys
from pathlib import Path

import pytest

MODULES = [
    "cudadrv",
    "cudapy.test_cooperative_groups",
    "cudapy.test_cuda_array_interface",
    "cudapy.test_ipc",
    "cudapy.test_multiprocessing",
    "cudapy.test_multithreads",
    "cudapy.test_stream_api",
]


class Recorder:
    """Keeps the worst outcome of each test."""

    def __init__(self) -> None:
        self.outcomes: dict[str, str] = {}
        self.running = ""

    @staticmethod
    @pytest.fixture(scope="class")
    def initialize_from_pytest_config(request: pytest.FixtureRequest) -> None:
        """The tests ask for this, and the package lacks the file that defines it."""
        request.cls._dump_failed_filechecks = False

    def pytest_runtest_protocol(self, item: pytest.Item) -> None:
        self.running = f"{item.path.stem}::{item.nodeid.partition('::')[2]}"

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self.outcomes.get(self.running, "passed") == "passed" or report.failed:
            self.outcomes[self.running] = report.outcome


def main() -> None:
    recorder = Recorder()
    options = ["-q", "-p", "no:cacheprovider", "--tb=short", "--pyargs"]
    # The processes that tests start must find the modules under the same names.
    options += ["-o", "consider_namespace_packages=true"]
    modules = [f"numba.cuda.tests.{module}" for module in MODULES]
    status = pytest.main([*options, *modules, *sys.argv[2:]], plugins=[recorder])
    lines = [f"{outcome} {name}\n" for name, outcome in sorted(recorder.outcomes.items())]
    Path(sys.argv[1]).write_text("".join(lines))
    sys.exit(status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED))


if __name__ == "__main__":
    main()
