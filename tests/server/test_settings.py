"""Parsing of the LEVY_* variables."""

import pytest
from pydantic import ValidationError

from app.settings import Settings


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [("max_observations", "1e6", 10**6), ("memory_bytes", "2.5e8", 250_000_000), ("log_level", "INFO", "info")],
)
def test_setting_accepts_common_spellings(monkeypatch, name, text, value):
    monkeypatch.setenv(f"LEVY_{name.upper()}", text)
    assert getattr(Settings(), name) == value


@pytest.mark.parametrize("text", ["inf", "nan", "1e300", "-1", "soon"])
@pytest.mark.parametrize("name", [name for name in Settings.model_fields if name.endswith("_seconds")])
def test_invalid_timeout_is_rejected(monkeypatch, name, text):
    monkeypatch.setenv(f"LEVY_{name.upper()}", text)
    with pytest.raises(ValidationError, match=name):
        Settings()
