"""Times Soundward beside its peers in one run, and prints the ratios as a table.

    python benches/peers/compare.py [--threads 1 2] [PATTERN]

Each side of each case runs in its own process. The times are medians; the memory is that
process's peak.
"""

import argparse
import importlib
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

Work = Callable[[], object]
Peers = dict[str, Work]

ROOT = Path(__file__).resolve().parents[2]
# The criterion benchmark, and the function that makes its peers from the name's numbers.
CASES = {
    "salsa/lite_1s": "features.salsa_lite",
    "salsa/lite_60s": "features.salsa_lite",
    "binaural/mfcc_1s": "features.mfcc",
    "binaural/mfcc_60s": "features.mfcc",
    "binaural/gfe_1s": "features.gammatone_energies",
    "binaural/gfe_60s": "features.gammatone_energies",
    "elevation/infer_60s": "networks.mlp_inference",
    "elevation/step_batch60": "networks.mlp_step",
    "elevation/step_batch1024": "networks.mlp_step",
    "crnn/infer_8s": "networks.crnn_inference",
    "crnn/infer_60s": "networks.crnn_inference",
    "crnn/step_width64_batch2": "networks.crnn_step",
    "crnn/step_width64_batch8": "networks.crnn_step",
    "crnn/step_width32_batch8": "networks.crnn_step",
    "crnn/step_width16_batch8": "networks.crnn_step",
    "sim/still_1s": "rooms.still_source",
    "sim/still_60s": "rooms.still_source",
    "metrics/score_100files": "scoring.dcase",
    "dsp/resample_2ch_48000_to_16000": "features.resample",
    "dsp/resample_4ch_44100_to_24000": "features.resample",
    "io/wav_60s": "readers.wav",
    "io/flac_60s": "readers.flac",
    "io/ogg_60s": "readers.ogg",
    "io/sofa": "readers.sofa",
}
# These have a second benchmark, NAME_floor, of the least that they could take.
FLOORS = {"elevation/infer_60s", "io/flac_60s", "io/ogg_60s"}
INPUTS = "SOUNDWARD_BENCH_INPUTS"


def threads() -> int:
    return int(os.environ["RAYON_NUM_THREADS"])


def median_seconds(work: Work, at_least: int = 3) -> float:
    work()
    times: list[float] = []
    while len(times) < at_least or sum(times) < 1.0:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def time_peers(case: str) -> None:
    module, function = CASES[case].split(".")
    peers: Peers = getattr(importlib.import_module(module), function)(*map(int, re.findall(r"\d+", case)))
    print(json.dumps({name: median_seconds(work) for name, work in peers.items()}))


def run(command: list[str], count: int, **extra: str) -> tuple[str, float]:
    """Returns the output, and the peak memory in MB."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    environment |= {f"{name}_NUM_THREADS": str(count) for name in ["RAYON", "OMP", "MKL", "OPENBLAS", "NUMBA"]}
    # Soundward and NumPy ask for huge pages, so PyTorch gets them too.
    environment |= {"THP_MEM_ALLOC_ENABLE": "1", **extra}
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(command, env=environment, cwd=ROOT, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        output.seek(0)
        errors.seek(0)
        if status:
            sys.exit(errors.read())
        return output.read(), usage.ru_maxrss / 1024


def build() -> dict[str, str]:
    command = ["cargo", "build", "--release", "--bench", "*", "--message-format=json"]
    lines = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()
    built = [message for message in map(json.loads, lines) if message.get("executable")]
    return {item["target"]["name"]: item["executable"] for item in built if item["target"]["kind"] == ["bench"]}


def time_soundward(executable: str, case: str, count: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        _, memory = run([executable, "--bench", "--exact", case], count, CRITERION_HOME=folder)
        estimates = json.loads((Path(folder) / case / "new/estimates.json").read_text())
    return estimates["median"]["point_estimate"] / 1e9, memory


def compare(executable: str, case: str, count: int) -> str:
    ours, our_memory = time_soundward(executable, case, count)
    output, memory = run([sys.executable, __file__, "--peers-of", case], count)
    peer, theirs = min(json.loads(output.splitlines()[-1]).items(), key=lambda item: item[1])
    floor = f"{time_soundward(executable, f'{case}_floor', count)[0] * 1e3:.4g}" if case in FLOORS else ""
    cells = f"{ours * 1e3:.4g} | {peer} | {theirs * 1e3:.4g} | **{theirs / ours:.1f}**"
    return f"| {case} | {count} | {cells} | {our_memory:.0f} / {memory:.0f} | {floor} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for the cases to run")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--peers-of", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.peers_of:
        time_peers(arguments.peers_of)
        return
    executables = build()
    print("| Case | Threads | Soundward, ms | Fastest peer | ms | Ratio | Peak MB, ours / theirs | Floor, ms |")
    print("|---" * 8 + "|")
    with tempfile.TemporaryDirectory() as os.environ[INPUTS]:
        run([sys.executable, "-c", "import readers; readers.make_inputs()"], 1, PYTHONPATH=str(Path(__file__).parent))
        for case in filter(re.compile(arguments.pattern).search, CASES):
            for count in arguments.threads:
                print(compare(executables[case.split("/")[0]], case, count), flush=True)


if __name__ == "__main__":
    main()
