import importlib.util

import pytest


def pytest_report_header():
    # Importing ktjit would turn it on in the process that judges it.
    spec = importlib.util.find_spec("ktjit")
    return f"ktjit: {spec.origin if spec else 'not installed; run `make build`'}"


@pytest.fixture(params=["1", "eager"])
def jit_mode(request):
    """Runs a test once for each value of KTJIT that turns compilation on."""
    return request.param
