"""progress.csv, as we write it and as a spreadsheet saves it again."""

import contextlib
import csv
import io
import math
from collections.abc import Sequence
from pathlib import Path

from cs285.errors import BadInput

TABLE = "progress.csv"
Row = dict[str, float]  # `step`, and the tags that have a value there


def read_table(path: Path) -> list[Row]:
    """One row for each step, in order. Rows and columns of a person's own notes are left out."""
    lines = path.read_text("utf-8-sig", errors="replace").splitlines(keepends=True)
    for start, line in enumerate(lines):
        for delimiter in ",;\t":
            if "step" in _cells([line], delimiter)[0]:
                return _rows(path, lines[start:], delimiter)
    if lines:
        raise BadInput(f"{path} has no `step` column. It must be UTF-8, with commas between its values.")
    return []


def _rows(path: Path, lines: list[str], delimiter: str) -> list[Row]:
    tags, *table = _cells(lines, delimiter)
    if table and not lines[-1].endswith("\n"):  # a write may have been cut off, even inside a number
        table[-1] = table[-1][:-1] if len(table[-1]) >= len(tags) else []
    rows: dict[float, Row] = {}
    text: dict[str, str] = {}
    for cells in table:
        named = {tag: cell for tag, cell in zip(tags, cells, strict=False) if tag and cell}
        row = {tag: x for tag, cell in named.items() if (x := _number(cell, delimiter)) is not None}
        if float(row.get("step", 0.5)).is_integer():
            rows.setdefault(row["step"], row | {"step": int(row["step"])})
            text |= {tag: cell for tag, cell in named.items() if tag not in row}
    for tag, cell in text.items():
        if any(tag in row for row in rows.values()) or cell.lstrip("-")[:1].isdigit():
            raise BadInput(f"{path} must hold only numbers, but its column {tag} has {cell!r}.")
    return [rows[step] for step in sorted(rows)]


def _cells(lines: list[str], delimiter: str) -> list[list[str]]:
    rows = csv.reader([line.replace("\0", "") for line in lines], delimiter=delimiter, skipinitialspace=True)
    return [[cell.strip() for cell in row] for row in rows]


def _number(cell: str, delimiter: str) -> float | None:
    """Where commas do not part the values, they are decimal points."""
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            return kind(cell if delimiter == "," else cell.replace(",", "."))
    return None


def as_csv(tags: Sequence[str], rows: Sequence[Row], header: bool = True) -> bytes:
    text = io.StringIO()
    lines = [["" if math.isnan(x := row.get(tag, math.nan)) else x for tag in tags] for row in rows]
    csv.writer(text).writerows([tags, *lines] if header else lines)
    return text.getvalue().encode()
