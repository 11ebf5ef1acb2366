"""Encrypt pictures and text under a key that is kept apart from the data."""

import hashlib
import os
import secrets
from pathlib import Path
from typing import Self

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

FORMAT = b"\x01"
KEY_BYTES = 32
NONCE_BYTES = 12


class Cipher:
    """AES-256-GCM. A sealed value is a format byte, a random nonce, and the ciphertext."""

    def __init__(self, key: bytes) -> None:
        self._aes = AESGCM(key)
        self.fingerprint = hashlib.sha256(key).hexdigest()[:16]

    @classmethod
    def load(cls, key_file: Path) -> Self:
        """Read a key written in hexadecimal."""
        return cls(bytes.fromhex(key_file.read_text()))

    def seal(self, plain: bytes) -> bytes:
        """Encrypt a value."""
        nonce = secrets.token_bytes(NONCE_BYTES)
        return FORMAT + nonce + self._aes.encrypt(nonce, plain, FORMAT)

    def unseal(self, sealed: bytes) -> bytes:
        """Decrypt a value, or raise InvalidTag if it was altered."""
        body = 1 + NONCE_BYTES
        return self._aes.decrypt(sealed[1:body], sealed[body:], sealed[:1])

    def seal_if_any(self, plain: bytes | None) -> bytes | None:
        """Encrypt a value that may be missing."""
        return self.seal(plain) if plain else None

    def unseal_if_any(self, sealed: bytes | None) -> bytes | None:
        """Decrypt a value that may be missing."""
        return self.unseal(sealed) if sealed else None


def create_key(key_file: Path) -> None:
    """Write a new key that only this user can read."""
    key_file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    key_file.touch(mode=0o600, exist_ok=False)
    with key_file.open("w") as file:
        print(secrets.token_hex(KEY_BYTES), file=file, flush=True)
        os.fsync(file.fileno())
