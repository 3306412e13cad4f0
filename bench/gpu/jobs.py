"""Run Skiff's programs and PyTorch in processes of their own, each with a time limit and a log."""

import faulthandler
import multiprocessing
import os
import shlex
import signal
import subprocess
import tempfile
import threading
import time
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

# A process that hangs gets so long to print its stacks, and again to die.
GRACE_SECONDS = 2
running: set[subprocess.Popen[bytes]] = set()


class JobError(Exception):
    def __init__(self, reason: str, output: str = "") -> None:
        super().__init__(reason)
        self.output = output


class Deadline:
    def __init__(self, seconds: float) -> None:
        self.end = time.monotonic() + seconds

    def allow(self, limit: float) -> float:
        """Return the seconds that a job may take."""
        left = self.end - time.monotonic()
        if left < 1:
            raise JobError("no time was left to start it")
        return min(limit, left)


class Log:
    """A file that is written as jobs end, so that it survives the kit's being killed."""

    def __init__(self, path: Path) -> None:
        self.path, self.lock = path, threading.Lock()
        path.write_text("")

    def add(self, title: str, text: str = "") -> None:
        with self.lock, self.path.open("a", encoding="utf-8") as file:
            file.write(f"\n#### {time.strftime('%X')} {title}\n{text}")


def run(line: list[object], log: Log, seconds: float, folder: Path | None = None) -> str:
    """Return all that a program prints."""
    words, start = list(map(str, line)), time.monotonic()
    with tempfile.TemporaryFile() as printed:
        try:
            process = subprocess.Popen(words, cwd=folder, stdin=subprocess.DEVNULL, stdout=printed, stderr=printed)
        except OSError as error:
            raise JobError(str(error)) from error
        running.add(process)
        try:
            status = process.wait(seconds)
            failure = f"exit status {status}" if status else ""
        except subprocess.TimeoutExpired:
            failure = f"stopped after {seconds:.0f} s"
            process.send_signal(signal.SIGQUIT)  # Go prints every goroutine's stack
            with suppress(subprocess.TimeoutExpired):
                process.wait(GRACE_SECONDS)
        finally:
            process.kill()  # with no wait, since a process that is stuck in a driver may never end
            running.discard(process)
        printed.seek(0)
        output = printed.read().decode(errors="replace")
    log.add(f"{shlex.join(words)} ({failure or 'done'}, {time.monotonic() - start:.1f} s)", output)
    if failure.startswith("exit"):
        failure = first_complaint(output) or failure
    if failure:
        raise JobError(failure, output)
    return output


def stop_all() -> None:
    for process in running.copy():
        process.kill()


def first_complaint(output: str) -> str:
    lines = [line.strip() for line in output.splitlines() if line.strip() and not line.startswith("=== ")]
    crashes = [line for line in lines if line.startswith(("panic:", "fatal error:", "SIG"))]
    return next(iter(crashes + lines), "")


def serve(requests: Connection, log: Path, arguments: tuple[Any, ...]) -> None:
    """Answer each request with a result or an error."""
    with log.open("a") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    faulthandler.enable()
    faulthandler.register(signal.SIGQUIT)
    peer = None
    while True:
        method, given = requests.recv()
        try:
            from bench.gpu.peer import Peer  # only this process imports PyTorch

            peer = peer or Peer(*arguments)
            result = getattr(peer, method)(*given)
            peer.free_memory()
            requests.send((result, ""))
        except Exception as error:
            traceback.print_exc()
            requests.send((None, f"{type(error).__name__}: {error}"))


class Worker:
    """Calls the methods of a Peer. Its process is kept, since PyTorch is slow to import, until it hangs or dies."""

    def __init__(self, log: Log, *arguments: Any) -> None:
        self.log, self.arguments = log, arguments
        self.process: BaseProcess | None = None

    def start(self) -> BaseProcess:
        context = multiprocessing.get_context("spawn")
        self.requests, theirs = context.Pipe()
        process = context.Process(target=serve, args=(theirs, self.log.path, self.arguments), daemon=True)
        process.start()
        theirs.close()
        return process

    def stop(self) -> None:
        if self.process:
            self.process.kill()
        self.process = None

    def call(self, seconds: float, method: str, *given: Any) -> Any:
        self.log.add(f"{method}{given}")
        self.process = process = self.process or self.start()
        try:
            self.requests.send((method, given))
            if not self.requests.poll(seconds):
                assert process.pid
                os.kill(process.pid, signal.SIGQUIT)
                process.join(GRACE_SECONDS)
                self.stop()
                raise JobError(f"PyTorch was stopped after {seconds:.0f} s")
            result, error = self.requests.recv()
        except (EOFError, OSError) as lost:
            self.stop()
            raise JobError("PyTorch crashed") from lost
        if "cuda" in error.lower():  # the context may be spoilt
            self.stop()
        if error:
            raise JobError(f"PyTorch: {error}")
        return result
