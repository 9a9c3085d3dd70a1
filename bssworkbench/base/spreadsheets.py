"""Keeping text as text in a file that a spreadsheet may open."""

_FORMULA_STARTS = ("=", "+", "-", "@")


def as_text(cell: str) -> str:
    """With an apostrophe before anything that a spreadsheet would take for a formula."""
    return f"'{cell}" if cell.lstrip().startswith(_FORMULA_STARTS) else cell


def as_typed(cell: str) -> str:
    """The inverse of `as_text`."""
    return cell[1:] if cell == as_text(cell[1:]) else cell
