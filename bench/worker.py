"""A peer in a process of its own.

The process is suspended between requests, so a peer may spin its threads as it likes and still
take nothing from the engine being timed. A crash costs one entry.
"""

import multiprocessing
import os
import signal
import statistics
import time
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path

from bench import peers, store
from bench.agreement import Rule
from bench.engine import EngineError, Timing
from bench.suite import Case, Model

REPLY_LIMIT_SECONDS = 600
WARM_UP_SHARE = 5  # one untimed run for this many timed ones, to refill the caches


class Session:
    """The child's side: one loaded model at a time."""

    def __init__(self, name: str, threads: int) -> None:
        self.name = name
        self.threads = threads
        self.path: Path | None = None

    def check(self, path: Path, inputs: Path, outputs: Path, rule: Rule) -> float:
        if path != self.path:
            self.peer = peers.find(self.name)(path, self.threads)
            self.path = path
        self.inputs, want = store.load(inputs), store.load(outputs)
        while True:
            error = rule.error(self.peer.run(self.inputs), want)
            if error <= rule.limit or not self.peer.tighten():
                return error

    def time(self, runs: int) -> float:
        for _ in range(runs // WARM_UP_SHARE):
            self.peer.run(self.inputs)
        seconds = []
        for _ in range(runs):
            start = time.perf_counter()
            self.peer.run(self.inputs)
            seconds.append(time.perf_counter() - start)
        return statistics.median(seconds) * 1e3


def serve(name: str, threads: int, pipe: Connection) -> None:
    # In a group of its own, a suspended process is hung up on when its parent dies.
    os.setpgrp()
    with Path(os.devnull).open("wb") as silence:
        for stream in (1, 2):
            os.dup2(silence.fileno(), stream)
    session = Session(name, threads)
    while True:
        method, arguments = pipe.recv()
        try:
            pipe.send(getattr(session, method)(*arguments))
        except Exception as error:
            pipe.send(EngineError(str(error) or repr(error)))


class Worker:
    """The parent's side."""

    def __init__(self, name: str, threads: int) -> None:
        self.name = name
        self.threads = threads
        self.process: BaseProcess | None = None

    def check(self, model: Model, case: Case) -> float:
        files = store.onnx_path(model), store.inputs_path(model, case), store.want_path(model, case)
        return self.ask("check", *files, model.rule)

    def time(self, model: Model, case: Case, runs: int) -> Timing:
        return Timing(self.ask("time", runs))

    def ask(self, method: str, *arguments: object) -> float:
        process = self.process or self.start()
        assert process.pid is not None
        try:
            os.kill(process.pid, signal.SIGCONT)
            self.pipe.send((method, arguments))
            reply: float | EngineError = EngineError(f"no answer in {REPLY_LIMIT_SECONDS} s")
            if self.pipe.poll(REPLY_LIMIT_SECONDS):
                reply = self.pipe.recv()
        except (EOFError, OSError):
            process.join(timeout=5)
            reply = EngineError(f"crashed with status {process.exitcode}")
        if isinstance(reply, EngineError):
            self.close()
            raise reply
        os.kill(process.pid, signal.SIGSTOP)
        return reply

    def start(self) -> BaseProcess:
        context = multiprocessing.get_context("spawn")
        self.pipe, far_end = context.Pipe()
        self.process = context.Process(target=serve, args=(self.name, self.threads, far_end))
        self.process.start()
        far_end.close()
        return self.process

    def close(self) -> None:
        if self.process is not None:
            self.process.kill()
            self.process.join()
            self.pipe.close()
            self.process = None
