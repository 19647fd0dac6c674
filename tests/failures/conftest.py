from tests.campaign.conftest import toy  # noqa: F401
