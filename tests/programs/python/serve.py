"""serve.py: serves until its stdin closes, and keeps a buffer from each request if LEAK is set."""

import ctypes
import os
import select
import sys
import threading

kept = []


def handle():
    body = bytearray(1 << 17)  # culprit
    if os.environ.get("LEAK"):
        kept.append(body)


def serve():
    ctypes.CDLL(None).pthread_setname_np(ctypes.c_ulong(threading.get_ident()), b"<img src=x>")
    while not select.select([sys.stdin], [], [], 0.02)[0]:
        handle()


server = threading.Thread(target=serve)
server.start()
server.join()
