"""Keeps the tables and charts of docs/performance.md current, and leaves its prose alone."""

import re
from pathlib import Path

from bench.tables import Table


def _cells(line: str) -> list[str]:
    return [cell.strip() for cell in line.split("|")[1:-1]]


class Manual:
    """A block stands between the lines <!-- bench: TITLE --> and <!-- end -->."""

    def __init__(self, page: Path) -> None:
        self._page = page
        page.touch()

    def put(self, title: str, lines: list[str]) -> None:
        """A block that the page lacks is added at its end."""
        block = "\n".join([f"<!-- bench: {title} -->", *lines, "<!-- end -->"])
        text, found = self._pattern(title).subn(lambda _: block, self._page.read_text())
        self._page.write_text(text if found else f"{text}\n### {title}\n\n{block}\n")

    def rows(self, title: str) -> Table:
        """The figures that a block's table now has."""
        block = self._pattern(title).search(self._page.read_text())
        lines = [_cells(line) for line in block[1].splitlines()] if block else []
        return {name: {column: float(re.sub("[*,]", "", cell))
                       for column, cell in zip(lines[0][1:], cells) if cell}
                for name, *cells in lines[2:]}

    def put_image(self, name: str, text: str) -> None:
        folder = self._page.with_name("images")
        folder.mkdir(exist_ok=True)
        (folder / name).write_text(text)

    @staticmethod
    def _pattern(title: str) -> "re.Pattern[str]":
        return re.compile(f"<!-- bench: {re.escape(title)} -->\n(.*?)<!-- end -->", re.DOTALL)
