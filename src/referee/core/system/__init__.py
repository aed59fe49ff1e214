"""Git, remotes, processes, the clock, signals and the disk."""
