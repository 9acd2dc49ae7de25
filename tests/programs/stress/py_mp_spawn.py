"""multiprocessing with the spawn start method: each worker is a new interpreter with inherited descriptors closed."""

import multiprocessing
import threading
import warnings

from planted import plant_leak


def work(n):
    sizes = []
    thread = threading.Thread(target=lambda: sizes.extend(len(bytes(4 << 20)) + n for _ in range(10)))
    thread.start()
    thread.join()
    if n == 7:
        plant_leak()
    return sum(sizes)


def allocate(stop):
    while not stop.wait(0.001):
        bytes(4 << 20)


def main():
    warnings.simplefilter("ignore", DeprecationWarning)
    stop = threading.Event()
    background = threading.Thread(target=allocate, args=(stop,), daemon=True)
    background.start()
    pool = multiprocessing.get_context("spawn").Pool(2)
    results = pool.map(work, range(8), chunksize=1)
    pool.close()
    pool.join()
    stop.set()
    background.join()
    assert results == [10 * ((4 << 20) + n) for n in range(8)], results
    plant_leak()
    print("spawn ok")


if __name__ == "__main__":
    main()
