"""What the programs leave in memory, and how they were compiled."""

import pytest

from tests.support.paths import program
from tests.support.process import run

pytestmark = pytest.mark.release


def writable_memory(pid):
    with open(f"/proc/{pid}/maps") as maps, open(f"/proc/{pid}/mem", "rb", 0) as memory:
        for span, rights, _, _, inode, *_ in map(str.split, maps):
            start, end = (int(address, 16) for address in span.split("-"))
            if rights == "rw-p" and inode == "0":
                memory.seek(start)
                yield memory.read(end - start)


def test_a_reload_wipes_the_secrets_of_the_reload_before(db, eddypool, tmp_path):
    # The allocator writes over the start of a freed block, so the marks stand further in.
    secrets = {place: "x" * 40 + f"mark-of-{place}" for place in ("user", "database", "directory")}
    hba = tmp_path / "hba"
    hba.write_text("host other all all ldap ldapserver=127.0.0.1 ldapbasedn=a ldapbinddn=b "
                   f"ldapbindpasswd={secrets['directory']}\nhost all all all trust\n")
    pooler = eddypool()  # whose first configuration is kept until it exits
    pooler.userlist["ann"] = secrets["user"]
    pooler.databases["other"] = f"{db.conninfo} user=a password='{secrets['database']}'"
    pooler.reload(auth_type="hba", auth_hba_file=hba)

    def kept():
        regions = list(writable_memory(pooler.process.pid))
        return {place for place in secrets if any(b"mark-of-" + place.encode() in region
                                                  for region in regions)}

    assert kept() == set(secrets)
    del pooler.userlist["ann"], pooler.databases["other"]
    hba.write_text("host all all all trust\n")
    pooler.reload()
    pooler.process.wait_until(lambda: not kept(), "wiping")


@pytest.mark.parametrize("name", ["eddypool", "taskflow"])
def test_a_program_is_hardened(name):
    elf = run("readelf", "--wide", "--segments", "--dynamic", "--dyn-syms", program(name)).stdout
    for mark in "GNU_RELRO", "BIND_NOW", " PIE", "__stack_chk_fail", "printf_chk":
        assert mark in elf
    assert "GNU_STACK" in elf and " RWE " not in elf
