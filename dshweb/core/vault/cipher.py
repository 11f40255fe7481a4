"""AES-256-GCM under the master key. A ciphertext reads `v1:<master key's fingerprint>:<base64>`."""

import base64
import os

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from providers.secret import Secret

_NONCE_BYTES = 12


class DecryptionError(Exception):
    """A ciphertext was made under another master key, for another row, or has been altered."""


class MasterKey:
    def __init__(self, secret: Secret) -> None:
        derived = HKDF(SHA256(), length=36, salt=None, info=b"dshweb master key v1").derive(secret.reveal().encode())
        self.secret = secret
        self.fingerprint = derived[32:].hex()
        self._aead = AESGCM(derived[:32])

    def seal(self, text: str, label: str) -> str:
        """Encrypt `text`. `label` names where the result is stored, and it cannot be decrypted under any other name."""
        nonce = os.urandom(_NONCE_BYTES)
        body = nonce + self._aead.encrypt(nonce, text.encode(), label.encode())
        return f"v1:{self.fingerprint}:{base64.b64encode(body).decode()}"

    def unseal(self, sealed: str, label: str) -> str:
        try:
            _format, _fingerprint, encoded = sealed.split(":")
            body = base64.b64decode(encoded)
            return self._aead.decrypt(body[:_NONCE_BYTES], body[_NONCE_BYTES:], label.encode()).decode()
        except (ValueError, InvalidTag):
            raise DecryptionError(f"The stored secret of {label} cannot be decrypted.") from None


def fingerprint_in(sealed: str) -> str:
    return sealed.partition(":")[2].partition(":")[0]
