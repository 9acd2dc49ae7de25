"""secrets_in_source.py [ARGUMENT...]: each marked line leaks, and holds a made-up secret."""

import mmap
import time

kept = []


def keep(*values, **options):
    kept.append(values)


# fmt: off
for _ in range(60):
    keep(mmap.mmap(-1, 2 << 20), {"Authorization": "Bearer FAKE1"})  # header
    keep(mmap.mmap(-1, 2 << 20), ("me", 'FAKE2'))  # pair
    keep(mmap.mmap(-1, 2 << 20), api_key = "FAKE3", size=globals()["kept"])  # keyword
    keep(mmap.mmap(-1, 2 << 20), "https://store.example/data?sig=FAKE4")  # the old one was FAKE5
    keep("""first
         FAKE6 """ + str(kept.append(mmap.mmap(-1, 2 << 20))))  # carried
    time.sleep(0.005)
