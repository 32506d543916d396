"""The maths of every algorithm, as small pure functions."""
