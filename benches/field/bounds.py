"""Fails if the tracker's error on a set is more than a little above the one in docs/accuracy.md.

usage: bounds.py SOUNDWARD FOLDER...
Between them, the folders hold all the sets.
"""

import shlex
import sys
from pathlib import Path

from score import score

PUBLISHED = {
    "quiet": 0.9,
    "moving": 0.2,
    "mismeasured": 0.2,
    "meeting": 2.4,
    "overlap": 2.2,
    "everyday": 1.9,
    "noisy": 7.4,
    "fan": 2.5,
    "aira_chamber": 1.7,
    "aira_chamber_as_published": 5.0,
    "aira_lab": 5.2,
    "aira_lab_as_published": 6.6,
    "reverb_rooms": 0.0,
    "reverb_pairs": 0.2,
    "claps": 0.0,
    "hall_line": 0.0,
}
# Another processor's rounding moves a few rows.
MARGIN = 0.5

if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    command = shlex.quote(sys.argv[1]) + " locate {audio} --array {array}"
    sets = {path.name: path for folder in sys.argv[2:] for path in Path(folder).iterdir()}
    errors = {name: score(command, sets[name])["error"] for name in PUBLISHED}
    for name, error in errors.items():
        print(f"{name:26} {error:4.1f}, published {PUBLISHED[name]}")
    if worse := [name for name, error in errors.items() if error > PUBLISHED[name] + MARGIN]:
        sys.exit(f"Worse than published: {', '.join(worse)}")
