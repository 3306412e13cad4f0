"""Run the packed Go tests, each in a process of its own, since a fault on a GPU spoils all that follows it."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from bench.gpu import jobs
from bench.gpu.jobs import Deadline, JobError, Log
from bench.gpu.table import Row, failed

BACK_END = "internal/backend/gpu"
LIMIT_SECONDS = 150
# The longest tests are split by the first letters of their subtests.
SHARES = {"TestKernels": ("^[A-C]", "^[D-L]", "^[M-Q]", "^[^A-Q]"), "TestOtherKernels": ("^[a-l]", "^[^a-l]")}
# A test skips like this if it needs outside data, headers or a machine with no GPU. Any other skip is a failure.
NOT_FOR_HERE = re.compile(r"SKIFF_TEST_\w+ is not set|this machine has a driver")


def patterns(kind: str, small: bool) -> dict[str, str]:
    """Return which tests of each package to run."""
    driver = f"{BACK_END}/driver/{kind}"
    if small:
        return {driver: "Conformance|Headers", "gpu": ".", BACK_END: "Cycles|BadIndex", "internal/models": "StaysOn"}
    return {driver: ".", "gpu": ".", BACK_END: ".", "internal/models": "Device"}


@dataclass
class Package:
    name: str
    tree: Path
    log: Log
    passed: list[str] = field(default_factory=list)
    failures: list[Row] = field(default_factory=list)

    def call(self, deadline: Deadline, *flags: str) -> str:
        folder = self.tree / self.name
        return jobs.run([folder / "test", *flags], self.log, deadline.allow(LIMIT_SECONDS), folder)

    def shares(self, pattern: str, deadline: Deadline) -> list[tuple[str, str]]:
        """List the tests, each with a pattern for its subtests."""
        try:
            listed = self.call(deadline, "-test.list", pattern).split()
        except JobError as error:
            self.failures.append(failed(f"tests of {self.name}", error))
            return []
        names = [name for name in listed if name.startswith(("Test", "Example"))]
        return [(name, share) for name in names for share in SHARES.get(name, ("",))]

    def run(self, test: str, share: str, deadline: Deadline) -> None:
        """Run a test. After a subtest fails, crashes or hangs, a new process goes on from the next."""
        done: list[str] = []
        chosen = ["-test.v", "-test.failfast", "-test.run", f"^{test}$/{share}".rstrip("/")]
        while True:
            skipped = ["-test.skip", f"^{test}$/^({'|'.join(map(re.escape, done))})$"] if done else []
            try:
                output = self.call(deadline, *chosen, *skipped)
                break
            except JobError as error:
                started = re.findall(rf"^=== RUN +{test}/([^/\s]+)$", error.output, re.MULTILINE)
                if not started or started[-1] in done:
                    self.failures.append(failed(f"{test} {share}".strip(), error))
                    return
                self.failures.append(failed(f"{test}/{started[-1]}", error))
                done += started
        if NOT_FOR_HERE.search(output):
            return
        if f"--- SKIP: {test} " in output:
            self.failures.append(failed(test, f"skipped: {jobs.first_complaint(output)}"))
        elif not done:
            self.passed.append(test)

    def rows(self) -> list[Row]:
        spoilt = {re.split("[/ ]", row.part)[0] for row in self.failures}
        passed = len(set(self.passed) - spoilt)
        verdict = "ok" if passed and not spoilt else "FAILED"
        return [Row(f"tests of {self.name}", verdict, f"{passed} of {passed + len(spoilt)} pass"), *self.failures]
