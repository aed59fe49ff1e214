"""Other ways to use a recorded call. Each probe is a function of a `CallRunner` and a call, and gives an outcome."""
