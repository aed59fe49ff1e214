"""The parts that the methods are built from: running pairs, reading them, and checking what they show."""
