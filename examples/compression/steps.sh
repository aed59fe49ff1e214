require() {
    need python3 "Install Python 3.10 or later."
}
