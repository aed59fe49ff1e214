"""One module for each output format. Each follows the `Reader` protocol and is listed in `readers/registry.py`."""
