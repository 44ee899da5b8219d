"""Writes docs/api.md from the public headers. With --check, says whether the page is current."""

import re
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs" / "api.md"
HEADERS = ROOT / "include" / "eddy"

# A title, the page that explains it, and its headers.
TOPICS = [
    ("Basics", "from-node.md", "status slice buffer arena clock timestamp utf8"),
    ("Services", "services.md", "service env log"),
    ("Serving HTTP", "http.md", "router request reply middleware jwt"),
    ("JSON", "json.md", "json"),
    ("PostgreSQL", "queries.md", "pg pg_value"),
    ("Tasks", "tasks.md", "task password"),
    ("Streams", "streams.md", "stream stages file socket"),
    ("Calling HTTP", "http-client.md", "client"),
    ("Processes", "processes.md", "process workers"),
    ("Caches", "caching.md", "cache limiter redis"),
    ("Breakers", "failures.md", "breaker"),
    ("Metrics", "metrics.md", "metrics"),
    ("Traces", "diagnosis.md", "trace"),
    ("Loops and threads", "event-loop.md", "loop threads lane"),
]
ONLY_INCLUDES = {"eddy", "http"}

CALL = re.compile(r"^(?:#define |(?!typedef)\w[\w *]*[ *])?((?:eddy_[a-z]|EDDY_[A-Z])\w*)\(",
                  re.MULTILINE)

INTRODUCTION = """\
# API reference

Each call's contract stands above its declaration: what it borrows, whether it waits, and how it
fails. This page is an index of those headers, made from them by `scripts/api_reference.py`.
`#include <eddy/eddy.h>` brings in all of them, and [Installing](installing.md) shows how to link.

- A call that can fail returns an `eddy_status`, and leaves a message in `eddy_last_error()`.
  `EDDY_TRY` passes a failure on. Running out of memory aborts the process.
- A call that *waits* must be made from a [task](tasks.md), and can also fail with `EDDY_ETIMEDOUT`
  or `EDDY_ECANCELED`.
- A *borrowed* pointer stays its owner's. What lives in an arena or belongs to a task ends with it.
- In a struct of options, zero means the default.
- Times are in nanoseconds: write `EDDY_SECONDS(5)`.
- Names with two underscores are not for programs to use.
"""


def entry(name: str) -> str:
    """The header's first sentence, and its functions and macros in their order."""
    text = (HEADERS / f"{name}.h").read_text()
    summary = " ".join(re.split(r"\.\s", text, maxsplit=1)[0].replace("\n *", "").split()[1:])
    code = re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL)
    calls = ", ".join(f"`{call}`" for call in dict.fromkeys(CALL.findall(code)))
    paragraphs = [f"[**eddy/{name}.h**](../include/eddy/{name}.h): {summary}.", calls]
    return "".join(f"\n{textwrap.fill(part, 100, break_on_hyphens=False)}\n" for part in paragraphs)


def page() -> str:
    listed = {name for _, _, names in TOPICS for name in names.split()}
    if unlisted := {path.stem for path in HEADERS.glob("*.h")} - listed - ONLY_INCLUDES:
        sys.exit(f"{__file__}: TOPICS lacks {', '.join(sorted(unlisted))}")
    return INTRODUCTION + "".join(
        f"\n## [{title}]({guide})\n" + "".join(map(entry, names.split()))
        for title, guide, names in TOPICS)


if __name__ == "__main__":
    if sys.argv[1:] != ["--check"]:
        PAGE.write_text(page())
    elif PAGE.read_text() != page():
        sys.exit(f"{PAGE} is out of date. Run: python3 scripts/api_reference.py")
