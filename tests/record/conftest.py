# SPDX-License-Identifier: MIT
import pytest

from harness.recording import Recorder


@pytest.fixture(params=["step", "fast"])
def recorder(request, guest):
    """A test that takes this runs on every engine."""
    return Recorder(guest, request.param)
