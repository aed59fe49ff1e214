"""The operating system and git: repositories, remotes, processes, the clock, signals and the disk."""
