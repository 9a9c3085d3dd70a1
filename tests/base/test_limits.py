import threading
import time
from types import SimpleNamespace

import psutil
import pytest

from bssworkbench.base import limits
from bssworkbench.base.errors import InputError
from bssworkbench.base.limits import filling_memory

GB = 2**30


def test_two_runs_are_not_both_promised_the_same_memory(machine, monkeypatch):
    memory, refusals = SimpleNamespace(available=3 * GB), []
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)

    def fill():
        try:
            with filling_memory(2 * GB, "a run"):
                time.sleep(0.05)
                memory.available -= 2 * GB
        except InputError as error:
            refusals.append(str(error))

    threads = [threading.Thread(target=fill) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(refusals) == 1 and "needs about 2.0 GB of memory and 1.0 GB is free" in refusals[0]


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Linux with 64 GB free. Takes the files of /proc and /sys."""
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=64 * GB, active=8 * GB))
    monkeypatch.setattr(psutil, "MACOS", False)
    monkeypatch.setattr(limits, "_ROOT", tmp_path)

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return write


def assert_free(gigabytes):
    limits.require_memory((gigabytes - 0.1) * GB, "a run")
    with pytest.raises(InputError, match=f"and {gigabytes:.1f} GB is free"):
        limits.require_memory((gigabytes + 0.1) * GB, "a run")


@pytest.mark.parametrize("group", ["", "pod"], ids=["seen from inside", "a parent's limit"])
def test_a_version_2_container_limits_memory_and_its_page_cache_is_free(machine, group):
    machine(
        {
            "proc/self/cgroup": "0::/pod/job",
            "sys/fs/cgroup/pod/job/memory.max": "max",
            f"sys/fs/cgroup/{group}/memory.max": 4 * GB,
            f"sys/fs/cgroup/{group}/memory.current": 4 * GB,
            f"sys/fs/cgroup/{group}/memory.stat": f"anon {GB}\nactive_file {GB}\ninactive_file {2 * GB}",
        }
    )
    assert_free(3)


def test_a_version_1_container_limits_memory_and_its_page_cache_is_free(machine):
    machine(
        {
            "proc/self/cgroup": "5:cpu:/other\n4:memory:/docker/abc\n0::/",
            "sys/fs/cgroup/memory/memory.limit_in_bytes": 4 * GB,
            "sys/fs/cgroup/memory/memory.usage_in_bytes": 3 * GB,
            "sys/fs/cgroup/memory/memory.stat": f"total_active_file {GB}\ntotal_inactive_file 0",
        }
    )
    assert_free(2)


def test_without_a_container_the_machine_is_the_limit(machine, monkeypatch):
    assert_free(64)
    monkeypatch.setattr(psutil, "MACOS", True)
    assert_free(68)
