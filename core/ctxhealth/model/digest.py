"""Content hashes."""

import hashlib
import json


def digest(data: object) -> str:
    """A 128-bit hash of JSON data, the same in every process."""
    return hashlib.blake2b(json.dumps(data, sort_keys=True).encode("ascii"), digest_size=16).hexdigest()
