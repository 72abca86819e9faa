"""Advisory locks on open files. Windows has none, so `fcntl` is imported on use."""


def lock(descriptor: int, *, shared: bool = False, wait: bool = False) -> bool:
    """Takes a lock, and returns whether it could. Unless told to `wait`, it must be free."""
    import fcntl

    mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    try:
        fcntl.flock(descriptor, mode if wait else mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def unlock(descriptor: int) -> None:
    import fcntl

    fcntl.flock(descriptor, fcntl.LOCK_UN)
