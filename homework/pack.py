"""Packing a student's work for handing in."""

import zipfile
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
HANDED_IN = ("cs285/**/*.py", "data/**/config.json", "data/**/progress.csv", "report.*")


def pack_submission(out: Path = Path("submission.zip")) -> None:
    """Zip your code, your runs' settings and logs, and report.pdf if you have one.

    Args:
        out: The zip to write.
    """
    files = sorted(file for pattern in HANDED_IN for file in PROJECT.glob(pattern) if file.is_file())
    with zipfile.ZipFile(
        out.with_suffix(".zip"), "w", zipfile.ZIP_DEFLATED, strict_timestamps=False
    ) as archive:
        for file in files:
            archive.write(file, file.relative_to(PROJECT))
    print(f"Packed {len(files)} files into {archive.filename}.")
