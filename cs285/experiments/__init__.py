"""Work on finished runs."""

from pathlib import Path

PACKAGE = Path(__file__).parents[1]
