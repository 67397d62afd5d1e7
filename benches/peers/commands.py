"""Times the `soundward` command from its start to its exit, beside the fastest peer for the same job.

    python benches/peers/commands.py WORK_DIR [PATTERN] [--threads 1 2] [--ours]

A peer is timed warm, inside its process. Its ratio end to end adds the time that Python takes to start
and import its main library. Both sides read the same files from the page cache, and flush what they
write to the disk. Inputs are made in WORK_DIR, take about 2.5 GB, and are kept.
"""

import argparse
import functools
import importlib
import json
import re
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from compare import ROOT, median_seconds, run

# An input is named FILESxSECONDSs-CHANNELSch-KILOHERTZk.FORMAT.
FOUR = ["1x0.5s-4ch-48k.wav", "1x3600s-4ch-24k.wav", "1x600s-4ch-44.1k.flac", "1000x0.5s-4ch-16k.wav"]
WIDE = ["1x0.5s-32ch-48k.wav", "1x60s-7ch-16k.flac", "1x60s-32ch-48k.wav"]
TWO = ["1x0.5s-2ch-44.1k.wav", "1x3600s-2ch-16k.wav", "1x600s-2ch-48k.flac", "1000x0.5s-2ch-48k.flac"]
LONG_FLAC = "1x3600s-2ch-48k.flac"
SHORT = ["1x0.5s-4ch-48k.wav", "1x60s-4ch-44.1k.flac", "1x0.5s-7ch-16k.flac", "1x0.5s-32ch-48k.wav"]
# The job, its arguments and its inputs. The job's name is also that of its peers in jobs.py.
JOBS = {
    "salsa_lite": ("features salsa-lite {input} --out {out}", FOUR + WIDE),
    "mfcc": ("features binaural {input} --cues mfcc --librosa --out {out}", [*TWO, LONG_FLAC]),
    "tracker": ("locate {input} --array {array} --out {out}", [*SHORT, *WIDE[1:], FOUR[1], FOUR[3]]),
    "srp_phat": ("locate {input} --array {array} --method srp-phat --out {out}", [*SHORT, FOUR[1]]),
    "gcc_phat": ("locate {input} --array {array} --method gcc-phat --out {out}", [*SHORT, FOUR[1]]),
    "head_tracker": ("locate {input} --hrtf {work}/head.sofa --out {out}", [TWO[0], "1x60s-2ch-48k.flac"]),
    "elevation": ("locate {input} --model elevation --out {out}", [*TWO, LONG_FLAC]),
    "binaural": ("locate {input} --model binaural --out {out}", [*TWO, LONG_FLAC]),
    "events": ("locate {input} --model events --out {out}", FOUR),
    "simulate": (
        "simulate --array tau --sounds {work}/sounds --scenes {files} --seconds {seconds} --out {out}",
        ["1x0.5s", "1x600s", "100x4s"],
    ),
    "score": ("score {work}/labels-{files}/reference {work}/labels-{files}/estimate", ["1x60s", "1000x60s"]),
    "decode": ("features binaural {input} --cues ild --sample-rate {kilohertz}000 --out {out}", TWO[1:3]),
    "sofa": ("info {work}/head.sofa", ["1x0s"]),
    "train_mlp": (
        "train elevation --preset tuned --hrtf {work}/head.sofa --sounds {work}/sounds --steps {files} --out {out}",
        ["1000x0s"],
    ),
    "train_crnn": (
        "train crnn --preset paper --array tau --sounds {work}/sounds --batch-size 2 --steps {files} --out {out}",
        ["12x0s"],
    ),
    "import_weights": ("import {work}/salsa.ckpt --scaler {work}/scaler.h5 --out {out}", ["1x0s"]),
}


def time_command(job: str, case: str, work: Path, count: int) -> tuple[float, float]:
    """Returns the median seconds and the peak memory in MB."""
    files, seconds, *channels = re.findall(r"\d+(?:\.\d+)?", case)
    names: dict[str, object] = {"input": work / case, "files": files, "seconds": seconds, "work": work}
    names["kilohertz"] = channels[-1] if channels else ""
    array = work / f"{channels[0]}.toml" if channels else None
    command = [str(ROOT / "target/release/soundward"), "--threads", str(count)]
    times: list[float] = []
    while len(times) < 2 or (sum(times) < 1.0 and len(times) < 15):
        words = [word.format(array=array, out=out, **names) for out in [fresh(work)] for word in JOBS[job][0].split()]
        start = time.perf_counter()
        _, memory = run(command + words, count)
        times.append(time.perf_counter() - start)
    return statistics.median_low(times), memory


@functools.cache
def start_up_seconds(peer: str) -> float:
    return median_seconds(lambda: run([sys.executable, "-c", f"import {peer.split(',')[0].lower()}"], 1), at_least=2)


def fresh(work: Path) -> Path:
    """A new name for an output. Only large old ones are removed: after many deletions, ext4 creates slowly."""
    (work / "out").mkdir(exist_ok=True)
    for old in [*(work / "out").iterdir(), *(work / "out").glob("*/1x*")]:
        if old.is_file() and old.stat().st_size > 1e7:
            old.unlink()
    return work / "out" / str(time.time_ns())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for JOB/INPUT")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--ours", action="store_true", help="leave the peers out")
    parser.add_argument("--child", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    work = arguments.work.resolve()
    if arguments.child:
        # The peers' libraries stay out of the parent, whose memory a child would be charged with.
        job, case = arguments.child
        if job == "inputs":
            importlib.import_module("inputs").make(work, case)
            return
        peers = getattr(importlib.import_module("jobs"), job)(work, case)
        print(json.dumps({name: median_seconds(peer, at_least=1) for name, peer in peers.items()}))
        return
    subprocess.run(["cargo", "build", "--release", "--quiet", "--package", "soundward-cli"], cwd=ROOT, check=True)
    child = [sys.executable, __file__, str(work), "--child"]
    print("| Job | Input | Threads | Soundward, ms | Peak MB | Peer | Warm, ms | Ratio, warm | End to end |")
    print("|---" * 9 + "|")
    for job, (_, cases) in JOBS.items():
        for case in (case for case in cases if re.search(arguments.pattern, f"{job}/{case}")):
            run([*child, "inputs", case], 1)
            for count in arguments.threads:
                ours, memory = time_command(job, case, work, count)
                peers = {} if arguments.ours else json.loads(run([*child, job, case], count)[0].splitlines()[-1])
                beside = "| | |"
                for peer, warm in sorted(peers.items(), key=lambda item: item[1])[:1]:
                    whole = warm + start_up_seconds(peer)
                    beside = f"{peer} | {warm * 1e3:.4g} | {warm / ours:.1f} | **{whole / ours:.1f}**"
                print(f"| {job} | {case} | {count} | {ours * 1e3:.4g} | {memory:.0f} | {beside} |", flush=True)
    shutil.rmtree(work / "out", ignore_errors=True)


if __name__ == "__main__":
    main()
