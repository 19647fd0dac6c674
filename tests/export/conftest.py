import pytest


@pytest.fixture(autouse=True)
def private_kernel_cache(monkeypatch, tmp_path_factory):
    """PoCL's cache is keyed by the source, so it tells a planted fault from none."""
    monkeypatch.setenv("POCL_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "pocl"))
    monkeypatch.setenv("POCL_KERNEL_CACHE", "1")
