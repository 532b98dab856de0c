import pytest

pytest.register_assert_rewrite("counting", "support")


@pytest.fixture
def workspace(tmp_path):
    from support import Workspace

    return Workspace(tmp_path)
