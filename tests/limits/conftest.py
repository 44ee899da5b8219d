import resource

import psutil
import pytest

from tests.support.paths import sanitized


@pytest.fixture
def cap():
    """cap(process, mib) lets it map only that much more, so that greed ends in an abort. A
    sanitizer's allocator cannot be capped."""
    def apply(process, mib):
        if not sanitized():
            most = psutil.Process(process.pid).memory_info().data + (mib << 20)
            resource.prlimit(process.pid, resource.RLIMIT_DATA, (most, most))
    return apply
