"""Measurements in rows, as the window, the report, CSV files and Python all get them."""

from dataclasses import dataclass

Row = tuple[str | float, ...]


@dataclass(frozen=True, eq=False)
class Table:
    title: str
    header: tuple[str, ...]
    rows: tuple[Row, ...]

    @classmethod
    def by_source(cls, title: str, rows: list[Row]) -> "Table":
        """Each row is a label, then a value for each of its sources; a short one is filled with blanks."""
        width = max(map(len, rows), default=1)
        header = ("", *(f"Source {number}" for number in range(1, width)))
        return cls(title, header, tuple((*row, *[""] * (width - len(row))) for row in rows))
