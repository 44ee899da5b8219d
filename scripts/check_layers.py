"""Checks that each folder includes only folders in the layers before its own."""

import re
import sys
from pathlib import Path
from typing import Iterator

ROOT = Path(__file__).resolve().parents[1]

LAYERS = [
    "base",
    "metrics breaker json",
    "pgwire",
    "loop",
    "work",
    "net",
    "task pgpool",
    "stream trace cache",
    "process pg http",
    "httpclient redis diagnose",
    "service",
]
DEPTH = {folder: depth for depth, layer in enumerate(LAYERS) for folder in layer.split()}
PUBLIC_HEADERS_ONLY = ["examples", "apps/taskflow"]

FUNCTION = re.compile(r"^(?!static|typedef)(?:\w[\w *]*[ *])?(eddy_[a-z]\w*)\(", re.MULTILINE)


def folder_of(source: Path) -> str:
    return source.relative_to(ROOT / "src").parts[0]


def public_header_owners() -> dict[str, str]:
    """A public header belongs to the first layer that defines one of its functions."""
    definers = {name: folder_of(source) for source in ROOT.glob("src/**/*.c")
                for name in FUNCTION.findall(source.read_text()) if folder_of(source) in DEPTH}
    owners = {"eddy/eddy.h": LAYERS[-1]}
    for header in ROOT.glob("include/eddy/*.h"):
        folders = [definers[name] for name in FUNCTION.findall(header.read_text())
                   if name in definers]
        if folders:
            owners[f"eddy/{header.name}"] = min(folders, key=DEPTH.__getitem__)
    return owners


def includes(source: Path) -> list[str]:
    return re.findall(r'^#include [<"](.+)[>"]', source.read_text(), re.MULTILINE)


def faults() -> Iterator[str]:
    owners = public_header_owners()
    files = {source: folder_of(source) for source in ROOT.glob("src/*/**/*.[ch]")}
    files |= {ROOT / "include" / header: owner for header, owner in owners.items()
              if header != "eddy/eddy.h"}
    for source, folder in sorted(files.items()):
        if folder not in DEPTH:
            yield f"{source}: src/{folder} is in no layer of {Path(__file__).name}"
            continue
        for header in includes(source):
            used = header.split("/")[0] if (ROOT / "src" / header).exists() else owners.get(header)
            if used in DEPTH and used != folder and DEPTH[used] >= DEPTH[folder]:
                yield f"{source}: {folder} may not include {header}, which belongs to {used}"
    for folder in PUBLIC_HEADERS_ONLY:
        for source in (ROOT / folder).glob("**/*.[ch]"):
            for header in includes(source):
                if (ROOT / "src" / header).exists():
                    yield f"{source}: {header} is not a public header"


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or 0)
