"""Write a student project. `--help` lists the flags."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from homework import run_command
from homework.starter import make_starter

if __name__ == "__main__":
    run_command(make_starter)
