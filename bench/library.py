"""What the suites that compare the library with its peers have in common."""

import json
from pathlib import Path

from tests.support.paths import ROOT

PEERS = ROOT / "bench/peers"

# For programs/query_cases.h.
ITEM_TABLES = """
CREATE TABLE items (id int PRIMARY KEY, name text);
INSERT INTO items SELECT id, md5(id::text) FROM generate_series(0, 99999) id;
CREATE TABLE counters (id int PRIMARY KEY, total int);
INSERT INTO counters SELECT id, 0 FROM items;
CREATE TABLE sink (line text);
ANALYZE;
"""


def warm_up_seconds(command: object) -> float:
    """Node.js needs time to compile what is hot."""
    return 0.6 if command == "node" else 0.2


def sending(folder: Path, method: str, body: str, media_type: str = "application/json") -> str:
    """The option that makes wrk send this request."""
    script = folder / f"{len(list(folder.glob('*.lua')))}.lua"
    script.write_text(f'wrk.method = "{method}"\nwrk.headers["Content-Type"] = "{media_type}"\n'
                      f"wrk.body = {json.dumps(body, ensure_ascii=False)}\n")
    return f"--script={script}"
