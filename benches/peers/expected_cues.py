"""Prints librosa's and scipy's values for the signal in crates/binaural/tests/cues.rs."""

import librosa
import numpy as np
import scipy.signal

from features import gammatone_centres

FRAME = 7

state, noise = 1, []
for _ in range(2 * 1600):
    state = (1664525 * state + 1013904223) % 2**32
    noise.append(((state >> 18) - 8192) / 32768)
left = np.array(noise[:1600])

mfcc = librosa.feature.mfcc(
    y=left, sr=16_000, n_mfcc=13, n_fft=320, hop_length=160, n_mels=40, window="hamming", center=False
)
print("MFCC", np.round(mfcc[:, FRAME], 3).tolist())

window = scipy.signal.get_window("hamming", 320)
bands = [scipy.signal.lfilter(*scipy.signal.gammatone(hz, "iir", fs=16_000), left) for hz in gammatone_centres()]
print("GFE", [round(float(np.sqrt(np.mean((band[160 * FRAME :][:320] * window) ** 2))), 6) for band in bands])
