"""Estimate with llvm-mca how near the inner loops of GEMM come to each core's peak.

Run `python3 bench/estimate.py` with LLVM 19 or later on the PATH. It needs no peers.
"""

import os
import re
import subprocess
import tempfile
from pathlib import Path

ARM, X86 = ("arm64", "aarch64"), ("amd64", "x86_64")
NEOVERSE = ("neoverse-n1", "neoverse-n2", "neoverse-v1", "neoverse-v2")
KERNELS = (
    ("gemm16NEON", ARM, "fmla", NEOVERSE),
    ("byteGemm16NEONDOT", ARM, "sdot", NEOVERSE),
    ("gemm64AVX512", X86, "vfmadd", ("skylake-avx512", "icelake-server")),
    ("byteGemm64AVX512VNNI", X86, "vpdpbusd", ("cascadelake", "icelake-server")),
)
PACKAGE = "github.com/skiff/skiff/internal/backend/cpu/simd"


def output(*command: str, text: str = "") -> str:
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def inner_loop(binary: Path, symbol: str, product: str) -> list[str]:
    """Return the loop with no branch inside it that has the most products."""
    flags = ["--no-show-raw-insn", f"--disassemble-symbols={PACKAGE}.{symbol}.abi0"]
    lines = re.findall(r"^ *([0-9a-f]+):\s+(.+)$", output("llvm-objdump", *flags, str(binary)), re.MULTILINE)
    loops, last_branch = [], -1
    for end, (_, text) in enumerate(lines):
        if target := re.match(r"(?:b\.\w+|j\w+)\s+0x([0-9a-f]+)", text):
            loops += [lines[start:end] for start in range(last_branch + 1, end) if lines[start][0] == target[1]]
            last_branch = end
    return [text for _, text in max(loops, key=lambda loop: sum(text.startswith(product) for _, text in loop))]


def cycles(code: list[str], triple: str, core: str) -> int:
    report = output("llvm-mca", f"-mtriple={triple}", f"-mcpu={core}", "-iterations=200", text="\n".join(code))
    return int(re.findall(r"Total Cycles:\s+(\d+)", report)[0])


def main() -> None:
    print("| kernel | core | share of the peak |\n| --- | --- | ---: |")
    with tempfile.TemporaryDirectory() as folder:
        for symbol, (arch, triple), product, cores in KERNELS:
            binary, target = Path(folder, arch), os.environ | {"GOOS": "linux", "GOARCH": arch}
            subprocess.run(["go", "test", "-c", "-o", binary, PACKAGE], env=target, check=True)
            loop = inner_loop(binary, symbol, product)
            products = [text for text in loop if text.startswith(product)]
            for core in cores:
                print(f"| {symbol} | {core} | {cycles(products, triple, core) / cycles(loop, triple, core):.0%} |")


if __name__ == "__main__":
    main()
