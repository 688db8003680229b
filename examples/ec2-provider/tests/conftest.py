import os

import pytest

from fake_aws import REGIONS, FakeAws
from harness import Machine, Provider, write_credentials


@pytest.fixture(scope="session", autouse=True)
def _loopback_only():
    """Keeps the developer's AWS settings and proxies from the tests, and from the programs that they start."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith("AWS_") or name.lower().endswith("_proxy"):
                patch.delenv(name)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_CONFIG_FILE", os.devnull)
        patch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
        yield


@pytest.fixture(scope="session")
def shared_aws():
    aws = FakeAws()
    yield aws
    aws.stop()


@pytest.fixture
def aws(shared_aws):
    shared_aws.reset()
    return shared_aws


@pytest.fixture(scope="session")
def config(shared_aws):
    return shared_aws.make_config(REGIONS[0])


@pytest.fixture(scope="session")
def provider(shared_aws, tmp_path_factory):
    with Provider(write_credentials(tmp_path_factory.mktemp("provider") / "credentials"), shared_aws.url) as provider:
        yield provider


@pytest.fixture
def machine(provider, config, aws):
    return Machine(provider, config)
