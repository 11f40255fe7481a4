from django.db import models

from dshweb.core.vault import master_key


class SealedModel(models.Model):
    """A row with one encrypted text, which decrypts only in this row. Rotating the master key re-encrypts them all."""

    sealed = models.TextField()

    class Meta:
        abstract = True

    @property
    def seal_label(self) -> str:
        """What its ciphertext is bound to: a name that never changes, and that no other row has."""
        raise NotImplementedError

    def seal_text(self, text: str) -> None:
        self.sealed = master_key.current().seal(text, self.seal_label)

    def unseal_text(self) -> str:
        return master_key.current().unseal(self.sealed, self.seal_label)


class Installation(SealedModel):
    """One row: the secret that signs sessions. Its ciphertext also tells which master key the data needs."""

    seal_label = "installation"
