from tests.daemon.shards.conftest import single, sites  # noqa: F401
