"""Makes pytest explain the assertions of the shared helpers too."""

import pytest

pytest.register_assert_rewrite("harness")
