"""Keeps the tables and charts of the manual current, and leaves its prose alone."""

import re
from pathlib import Path

from bench.tables import Table


def _cells(line: str) -> list[str]:
    return [cell.strip() for cell in line.split("|")[1:-1]]


class Manual:
    """A block stands between the lines <!-- bench: TITLE --> and <!-- end -->, on any page."""

    def __init__(self, main_page: Path) -> None:
        self._main_page = main_page

    def put(self, title: str, lines: list[str]) -> None:
        """A block that no page has is added at the end of the main one."""
        page = self._page_of(title)
        block = "\n".join([f"<!-- bench: {title} -->", *lines, "<!-- end -->"])
        text, found = self._pattern(title).subn(lambda _: block, page.read_text())
        page.write_text(text if found else f"{text}\n### {title}\n\n{block}\n")

    def rows(self, title: str) -> Table:
        """The figures that a block's table now has."""
        block = self._pattern(title).search(self._page_of(title).read_text())
        lines = [_cells(line) for line in block[1].splitlines()] if block else []
        return {name: {column: float(re.sub("[*,]", "", cell))
                       for column, cell in zip(lines[0][1:], cells) if cell}
                for name, *cells in lines[2:]}

    def put_image(self, name: str, text: str) -> None:
        folder = self._main_page.with_name("images")
        folder.mkdir(exist_ok=True)
        (folder / name).write_text(text)

    def _page_of(self, title: str) -> Path:
        return next((page for page in sorted(self._main_page.parent.glob("*.md"))
                     if self._pattern(title).search(page.read_text())), self._main_page)

    @staticmethod
    def _pattern(title: str) -> "re.Pattern[str]":
        return re.compile(f"<!-- bench: {re.escape(title)} -->\n(.*?)<!-- end -->", re.DOTALL)
