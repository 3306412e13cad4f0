"""Check and time the engines on one entry, taking turns."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from bench.engine import Engine, EngineError
from bench.peers import BASELINE
from bench.results import Entry, Result
from bench.suite import Case, Model

TURN_MS = 100  # how long one engine runs before the next has its turn
ENTRY_MS = 1000  # by default, an engine's rounds stop near this total
MIN_ROUNDS, MAX_ROUNDS = 2, 3


@contextmanager
def recording_failure(result: Result) -> Iterator[None]:
    try:
        yield
    except EngineError as error:
        result.failure = " ".join(str(error).split())


def measure(
    model: Model, case: Case, threads: int, engines: Mapping[str, Engine], rounds: int | None, baseline: str = BASELINE
) -> Entry:
    results = {name: Result(model.rule, excused=model.int8 and name == BASELINE) for name in engines}
    entry = Entry(f"{model.name}/{case.name}", model.architecture, model.group, threads, results)
    for name, engine in engines.items():
        with recording_failure(results[name]):
            results[name].error = engine.check(model, case)
    if not case.timed or results[baseline].failure:
        return entry

    estimate_ms = engines[baseline].time(model, case, 1).median_ms
    entry.runs = max(1, round(TURN_MS / estimate_ms))
    rounds = rounds or max(MIN_ROUNDS, min(MAX_ROUNDS, round(ENTRY_MS / estimate_ms)))
    floors = []
    for turn in range(rounds):
        # Reversing the order cancels a steady drift in the machine's speed.
        for name in list(engines)[:: -1 if turn % 2 else 1]:
            if not results[name].failure:
                with recording_failure(results[name]):
                    timing = engines[name].time(model, case, entry.runs)
                    results[name].rounds_ms.append(timing.median_ms)
                    floors += [timing.floor_ms] if timing.floor_ms else []
    entry.floor_ms = min(floors, default=None)
    return entry
