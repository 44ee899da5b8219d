"""Checks that the documentation's C samples are compiled, and that its names and links exist."""

import re
import sys
from pathlib import Path
from typing import Iterator

ROOT = Path(__file__).resolve().parents[1]


def without_indentation(code: str) -> str:
    return "\n".join(line.strip() for line in code.strip().splitlines())


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def faults() -> Iterator[str]:
    compiled = [without_indentation(source.read_text()) for folder in ("examples", "apps")
                for source in (ROOT / folder).glob("**/*.[ch]")]
    public = {name for header in ROOT.glob("include/eddy/*.h")
              for name in re.findall(r"\w+", header.read_text())}
    for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]):
        text = page.read_text()
        for sample in re.finditer(r"^ *```c\n(.*?)^ *```", text, re.MULTILINE | re.DOTALL):
            excerpt = without_indentation(sample[1])
            if not any(excerpt in source for source in compiled):
                line = text.count("\n", 0, sample.start()) + 1
                yield f"{page}:{line}: this sample is not an excerpt of examples/ or apps/"
        for name in re.findall(r"`(eddy_(?!pool_|sharing_)\w+)(?:\(\))?`", text):
            if name not in public:
                yield f"{page}: no header has {name}"
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", text, flags=re.DOTALL)
        for path, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", prose):
            target = page.parent / path if path else page
            if not target.exists():
                yield f"{page}: the link to {path} leads nowhere"
            elif anchor and anchor not in anchors(target):
                yield f"{page}: {target.name} has no heading for #{anchor}"


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or 0)
