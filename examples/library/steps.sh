require() {
    need python3 "Install Python 3.10 or later."
    python3 -m pip --version >/dev/null 2>&1 || fail "This example needs pip. Run: python3 -m ensurepip"
}

# The library's code becomes the repository's source. Its licence comes along, in the .dist-info folder.
prepare() {
    python3 -m pip install --quiet --disable-pip-version-check --no-deps --no-compile --only-binary :all: \
        --target . --requirement requirements.txt >&2 ||
        fail "pip could not install $(cat requirements.txt). This example needs a package index."
    rm inflection.py # the wheel also holds this module, which the package of the same name hides
}
