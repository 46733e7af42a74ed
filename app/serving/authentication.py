"""Bearer authentication with the API key."""

import hmac

from app.serving.problems import UNAUTHORIZED, Problem
from app.settings import Settings


def verify_api_key(authorization: str, settings: Settings) -> None:
    """Raise a 401 if an API key is configured and the `Authorization` header does not carry it."""
    if settings.api_key is None:
        return
    scheme, _, key = authorization.partition(" ")
    expected_key = settings.api_key.get_secret_value().strip().encode()
    is_valid = hmac.compare_digest(key.strip().encode("latin-1"), expected_key)
    if not is_valid or scheme.lower() != "bearer":
        detail = "The API key is missing or wrong. Send the header Authorization: Bearer <key>."
        raise Problem(UNAUTHORIZED, detail, {"WWW-Authenticate": "Bearer"})
