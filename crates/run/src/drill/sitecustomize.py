"""Lets a drill's fast clock reach the timeouts of Python's threads and alarms, which libfaketime 0.9.10 stops."""

import _thread
import os
import signal
import sys
import threading
import time

RATE = int(os.environ["FAKETIME"].rpartition("x")[2])


def poll(is_done, timeout):
    end = time.monotonic() + timeout
    while not is_done():
        if time.monotonic() >= end:
            return False
        time.sleep(min(timeout, 0.5))
    return True


class Lock:
    """What a condition sleeps on, and so an event, a queue or a future."""

    def __init__(self):
        self.real = _thread.allocate_lock()

    def acquire(self, blocking=True, timeout=-1):
        if timeout > 0:
            return poll(lambda: self.real.acquire(False), timeout)
        return self.real.acquire(blocking, timeout)

    def release(self, *_):
        self.real.release()

    __enter__, __exit__ = acquire, release


def join(thread, timeout=None, real=threading.Thread.join):
    if timeout is None or poll(lambda: not thread.is_alive(), timeout):
        real(thread)


threading._allocate_lock, threading.Thread.join = Lock, join
signal.alarm = lambda seconds: round(signal.setitimer(signal.ITIMER_REAL, seconds / RATE)[0] * RATE)

# The program may have a module of this name too.
sys.path.remove(os.path.dirname(__file__))
own = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError:
    sys.modules[__name__] = own
