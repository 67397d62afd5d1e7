"""A still source in a 7 x 5 x 3 m room, in pyroomacoustics."""

import numpy as np
import pyroomacoustics as pra
from numpy.typing import NDArray

from compare import Peers, threads

SIZE = np.array([7.0, 5.0, 3.0])
RECEIVER = np.array([3.1, 2.2, 1.4])
TETRAHEDRON = 0.0243 * np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])


def shoebox(
    t60: float,
    microphones: NDArray[np.float64],
    max_order: int,
    sound: NDArray[np.float32] | None = None,
    rays: bool = False,
) -> pra.ShoeBox:
    free_path = 2 * SIZE.prod() / (SIZE @ np.roll(SIZE, 1))
    absorption = 1 - np.exp(-6 * np.log(10) * free_path / (343 * t60))
    room = pra.ShoeBox(SIZE, 24_000, materials=pra.Material(absorption), max_order=max_order, ray_tracing=rays)
    azimuth, elevation = np.radians([30, 10])
    offset = np.array([np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation)])
    room.add_source(RECEIVER + 2 * offset, signal=sound)
    room.add_microphone_array(microphones)
    return room


def still_source(seconds: int) -> Peers:
    pra.constants.set("num_threads", threads())
    sound = np.random.default_rng(0).uniform(-0.1, 0.1, 24_000 * seconds).astype(np.float32)
    microphones = (RECEIVER + TETRAHEDRON).T
    _, full_order = pra.inverse_sabine(0.5, SIZE)
    return {
        "pyroomacoustics, images": lambda: shoebox(0.5, microphones, full_order, sound).simulate(),
        "pyroomacoustics, images and rays": lambda: shoebox(0.5, microphones, 3, sound, rays=True).simulate(),
    }
