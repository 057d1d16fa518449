import threading
from concurrent.futures import ThreadPoolExecutor


def at_once(count, work):
    """Calls `work(n)` from `count` threads that all start together, and returns the results."""
    line = threading.Barrier(count)

    def racer(n):
        line.wait()
        return work(n)

    with ThreadPoolExecutor(count) as threads:
        return list(threads.map(racer, range(count)))
