import pytest
from msgspec.structs import replace

from tests.programs import vetting


@pytest.fixture(scope="session")
def samples(device):
    """PoCL's local memory depends on the machine, and these programs should not."""
    return vetting.drawn(replace(device, local_mem_size=32768), 360)
