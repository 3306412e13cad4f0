"""Files of one channel of 16-bit samples at 16 kHz."""

import wave
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float32]
RATE = 16000


def write_wav(path: Path, parts: Iterable[Samples]) -> None:
    partial = path.with_suffix(".partial")
    with wave.open(str(partial), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        for part in parts:
            file.writeframes((part.clip(-1, 1) * 32767).round().astype("<i2").tobytes())
    partial.replace(path)


def read_wav(path: Path) -> Samples:
    with wave.open(str(path)) as file:
        levels = np.frombuffer(file.readframes(file.getnframes()), "<i2")
    return np.asarray(levels / 32768, np.float32)
