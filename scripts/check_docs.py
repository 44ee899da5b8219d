"""Checks that the C samples in the documentation are compiled, and that its links work."""

import re
import sys
from pathlib import Path
from typing import Iterator

ROOT = Path(__file__).resolve().parents[1]


def without_indentation(code: str) -> str:
    return "\n".join(line.strip() for line in code.strip().splitlines())


def faults() -> Iterator[str]:
    compiled = [without_indentation(source.read_text()) for folder in ("examples", "apps")
                for source in (ROOT / folder).glob("**/*.[ch]")]
    for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]):
        text = page.read_text()
        for sample in re.finditer(r"^ *```c\n(.*?)^ *```", text, re.MULTILINE | re.DOTALL):
            excerpt = without_indentation(sample[1])
            if not any(excerpt in source for source in compiled):
                line = text.count("\n", 0, sample.start()) + 1
                yield f"{page}:{line}: this sample is not an excerpt of examples/ or apps/"
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", text, flags=re.DOTALL)
        for target in re.findall(r"\]\(([^):#]+)[)#]", prose):
            if not (page.parent / target).exists():
                yield f"{page}: the link to {target} leads nowhere"


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or 0)
