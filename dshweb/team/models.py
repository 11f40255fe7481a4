from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import models
from django.db.models.functions import Lower
from django.utils import timezone
from django.utils.translation import gettext_lazy as _


class Role(models.TextChoices):
    ADMIN = "admin", _("Admin")
    EDITOR = "editor", _("Editor")
    MEMBER = "member", _("Member")


class Member(AbstractBaseUser):
    """A removed member keeps their row, inactive, so that history and past calls keep their name."""

    name = models.CharField(_("name"), max_length=64, unique=True)
    role = models.CharField(max_length=16, choices=Role)
    is_active = models.BooleanField(default=True)
    daily_credits = models.PositiveIntegerField(null=True)  # None is no limit
    monthly_credits = models.PositiveIntegerField(null=True)

    objects = BaseUserManager["Member"]()
    USERNAME_FIELD = "name"

    class Meta:
        constraints = [models.UniqueConstraint(Lower("name"), name="member_name_in_any_case")]


class TokenScope(models.TextChoices):
    SEARCH = "search", _("Search")
    MANAGE = "manage", _("Search and manage")


class Token(models.Model):
    member = models.ForeignKey(Member, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=64)
    scope = models.CharField(max_length=16, choices=TokenScope)
    digest = models.CharField(max_length=64, unique=True)
    mask = models.CharField(max_length=32)
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(null=True)
    last_used_at = models.DateTimeField(null=True)

    @property
    def expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= timezone.now()


class Link(models.Model):
    """A one-time link: for the first admin (no issuer), for an invitation, or for one member's new password."""

    digest = models.CharField(max_length=64, unique=True)
    role = models.CharField(max_length=16, choices=Role)
    member = models.ForeignKey(Member, models.CASCADE, null=True, related_name="+")
    issuer = models.ForeignKey(Member, models.CASCADE, null=True, related_name="+")
    expires_at = models.DateTimeField()
    keeps_tokens = models.BooleanField(default=False)  # if False, using a password link revokes its member's tokens


class Spend(models.Model):
    """The credits that a member has used or has reserved on one UTC day."""

    member = models.ForeignKey(Member, models.CASCADE, db_index=False)
    day = models.DateField()
    credits = models.BigIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["member", "day"], name="one_spend_a_day")]


class AuditEvent(models.Model):
    at = models.DateTimeField(default=timezone.now, db_index=True)
    actor = models.ForeignKey(Member, models.PROTECT, null=True, related_name="+")  # None is the command line
    action = models.CharField(max_length=32)
    target = models.CharField(max_length=200)
    detail = models.TextField()
