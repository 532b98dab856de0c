import pytest
import torch


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests neither read the user's cache nor fill it, and every pass is verified."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("THALWEG_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("THALWEG_VERIFY", "1")
        yield


@pytest.fixture(autouse=True)
def fresh_dynamo():
    torch._dynamo.reset()
    torch.manual_seed(0)
