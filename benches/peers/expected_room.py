"""Prints pyroomacoustics' values for the room in crates/sim/tests/scenes.rs."""

import numpy as np
import pyroomacoustics as pra
import scipy.signal

from rooms import RECEIVER, shoebox

pra.constants.set("rir_hpf_enable", False)
room = shoebox(0.5, RECEIVER[:, None], max_order=50)
room.compute_rir()
# The source is 2 m away, where Soundward's direct sound has a gain of 1.
response = 2 * room.rir[0][0][pra.constants.get("frac_delay_length") // 2 :]
window = scipy.signal.get_window("hann", 96)
print("EARLY", [round(float(response[92 + 48 * step :][:96] @ window), 3) for step in range(12)])
print("LATE", [round(float(10 * np.log10(np.sum(np.diff(piece) ** 2))), 1) for piece in np.split(response[:3600], 3)])
