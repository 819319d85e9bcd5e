"""Keep secrets out of logs and messages."""

import re

HIDDEN = "***"

# Greedy up to the last @, because people leave the @ in a password unescaped.
_URL_USER = re.compile(r"(?<=://)[^\s/'\"]{1,512}@")
_URL_QUERY = re.compile(r"(://[^\s?'\"]{1,2048}\?)[^\s'\"]+")
_ASSIGNMENT = re.compile(
    r"((?:password|passwd|secret|token|api_?key)\w{0,32}=)[^\s'\"]+", re.IGNORECASE
)


def redact(text: str) -> str:
    """Hide the login and query of each URL, and values assigned to secret-looking names."""
    if "://" in text:
        text = _URL_QUERY.sub(rf"\1{HIDDEN}", _URL_USER.sub(f"{HIDDEN}@", text))
    return _ASSIGNMENT.sub(rf"\1{HIDDEN}", text)
