def available() -> int:
    """The least of the machine's processors, the affinity mask and the cgroup (v1 or v2) quota."""
    from joblib import cpu_count

    return int(cpu_count())
