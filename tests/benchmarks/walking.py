"""What it costs to simulate a talker who walks: `python -m tests.benchmarks.walking`."""

import time
import tracemalloc

import numpy as np

from bssworkbench.mixing.room import RoomMixing


def cost(rt60, sample_rate, n_microphones, seconds):
    """CPU seconds for each second of sound, and peak memory over the mixture's size."""
    microphones = [(2.8 + 0.05 * k, 1.9, 1.2) for k in range(n_microphones)]
    room = RoomMixing.parse({"rt60": rt60, "microphones": microphones})
    system = room.with_walk(1, path=[(5, 4), (3, 4.5)], speed=1).build(2, sample_rate, 0)
    sources = np.random.default_rng(0).normal(size=(seconds * sample_rate, 2))
    system.apply(sources[: sample_rate // 4])
    started = time.process_time()
    x = system.apply(sources)
    cpu = time.process_time() - started
    tracemalloc.start()
    system.apply(sources)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return cpu / seconds, peak / x.nbytes


if __name__ == "__main__":
    for case in [(0.08, 16_000, 2, 10), (0.2, 16_000, 2, 10), (0.2, 16_000, 2, 100), (0.5, 48_000, 4, 10)]:
        cpu, memory = cost(*case)
        print("RT60 {} s, {} Hz, {} microphones, {} s:".format(*case), end=" ")
        print(f"{1000 * cpu:.0f} ms a second; memory {memory:.1f} times the mixture")
