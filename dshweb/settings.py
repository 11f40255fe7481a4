"""Django's settings. Operators never edit this: all that varies comes from `environment`."""

import os
import secrets
from pathlib import Path
from typing import Any

from dshweb.core import environment

PACKAGE = Path(__file__).parent
ASSETS = PACKAGE if (PACKAGE / "templates").is_dir() else PACKAGE.parent  # a wheel, or a checkout

DATA_DIR = environment.data_dir()
SQLITE_FILE = DATA_DIR / "dshweb.sqlite3"
PUBLIC_URL = environment.public_url()
TRUSTED_UPSTREAMS = environment.trusted_upstreams()
TRUSTED_PROXIES = environment.trusted_proxies()
DEMO_BASES: dict[str, str] = {}  # `dshweb demo` fills in each vendor's simulator

# The real one is stored encrypted, so that every machine shares it; `core.vault.unlock` puts it here.
SECRET_KEY = secrets.token_urlsafe(48)
DEBUG = False

ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *os.environ.get("DSHWEB_BOUND_HOST", "").split()]
if PUBLIC_URL:
    ALLOWED_HOSTS.append(PUBLIC_URL.host)
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL.origin]
PREFIX = PUBLIC_URL.prefix if PUBLIC_URL else ""
FORCE_SCRIPT_NAME = PREFIX or None

SESSION_COOKIE_NAME, CSRF_COOKIE_NAME, LANGUAGE_COOKIE_NAME = "dshweb_session", "dshweb_csrf", "dshweb_language"
SESSION_COOKIE_PATH = CSRF_COOKIE_PATH = LANGUAGE_COOKIE_PATH = f"{PREFIX}/"
CSRF_FAILURE_VIEW = "dshweb.core.views.error_pages.csrf_failure"

HTTPS = bool(PUBLIC_URL and PUBLIC_URL.origin.startswith("https:"))
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = LANGUAGE_COOKIE_SECURE = SECURE_SSL_REDIRECT = HTTPS
SECURE_PROXY_SSL_HEADER = ("DSHWEB_SCHEME", "https")  # no header can set this; `behind_proxy` does
SECURE_SSL_HOST = PUBLIC_URL.origin.removeprefix("https://") if PUBLIC_URL and HTTPS else None
SECURE_REDIRECT_EXEMPT = [r"(^|/)healthz$"]
SECURE_HSTS_SECONDS = 180 * 24 * 3600 if HTTPS else 0
# These two ask for HSTS on every subdomain and in browsers' built-in lists, which only the domain's owner can decide.
SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "django_htmx",
    "ninja",
    "servestatic",
    "dshweb.core.db",
    "dshweb.core.vault",
    "dshweb.team",
    "dshweb.pools",
    "dshweb.origins",
    "dshweb.entries",
    "dshweb.usage",
    "dshweb.dsh",
    "dshweb.alerts",
]

MIDDLEWARE = [
    "dshweb.core.views.middleware.behind_proxy",
    "django.middleware.security.SecurityMiddleware",
    "servestatic.middleware.ServeStaticMiddleware",
    "dshweb.core.views.middleware.security_headers",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.locale.LocaleMiddleware",
    "django.middleware.common.CommonMiddleware",
    "dshweb.core.views.middleware.refuse_bad_requests",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "dshweb.core.views.middleware.viewer_time_zone",
    "dshweb.core.views.middleware.htmx_redirects",
    "dshweb.core.views.access.AccessMiddleware",
]

ROOT_URLCONF = "dshweb.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "dshweb.core.views.access.template_context",
            ],
            "builtins": [
                "django.templatetags.i18n",
                "django.templatetags.static",
                "dshweb.core.views.tags",
                "dshweb.usage.views.usage_tags",
            ],
        },
    }
]

STATIC_URL = f"{PREFIX}/static/"
STATICFILES_DIRS = [ASSETS / "static"]
SERVESTATIC_USE_FINDERS = True
SERVESTATIC_ALLOW_ALL_ORIGINS = False

DATABASES: dict[str, Any]
if postgresql := environment.postgresql():
    # A machine that vanishes must neither keep the write lock nor leave the others waiting on it for ever.
    _server_limits = {
        "idle_in_transaction_session_timeout": "25s",
        "lock_timeout": "30s",
        "tcp_keepalives_idle": 15,
        "tcp_keepalives_interval": 5,
        "tcp_keepalives_count": 3,
    }
    _given = postgresql.get("OPTIONS", {})
    _options = {
        "application_name": "dshweb",
        "connect_timeout": 5,
        "keepalives_idle": 5,
        "keepalives_interval": 2,
        "tcp_user_timeout": 15_000,
        **_given,
        "options": "".join(f"-c {name}={limit} " for name, limit in _server_limits.items()) + _given.get("options", ""),
        # Left to itself, the pool backs off for minutes, and would go on failing long after an outage had ended.
        "pool": {"min_size": 2, "max_size": 16, "timeout": 5, "reconnect_timeout": 2},
    }
    DATABASES = {"default": postgresql | {"OPTIONS": _options, "CONN_HEALTH_CHECKS": True}}
else:
    _options = {
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=FAST",
    }
    DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": SQLITE_FILE, "OPTIONS": _options}}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

# In the database, so that limits on signing in hold across workers.
CACHES = {
    "default": {"BACKEND": "dshweb.core.db.cache.LockedCache", "LOCATION": "cache", "OPTIONS": {"MAX_ENTRIES": 100_000}}
}

AUTH_USER_MODEL = "team.Member"
AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = ACCOUNT_LOGOUT_REDIRECT_URL = "account_login"
LOGIN_REDIRECT_URL = "home"
ACCOUNT_ADAPTER = "dshweb.team.allauth_adapters.AccountAdapter"
ACCOUNT_USER_MODEL_USERNAME_FIELD = "name"
ACCOUNT_USER_MODEL_EMAIL_FIELD = None
ACCOUNT_SIGNUP_FIELDS = ["username*", "password1*"]
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_SESSION_REMEMBER = True
MFA_ADAPTER = "dshweb.team.allauth_adapters.MFAAdapter"
MFA_FORMS = {
    "authenticate": "dshweb.team.forms.SignInCodeForm",
    "reauthenticate": "dshweb.team.forms.ConfirmCodeForm",
    "activate_totp": "dshweb.team.forms.ActivateCodeForm",
}
MFA_TOTP_ISSUER = "dshweb"
MFA_TOTP_TOLERANCE = 1
MFA_RECOVERY_CODES_SHOW_ONCE = True
SESSION_ENGINE = "dshweb.core.vault.sessions"
SESSION_SERIALIZER = "dshweb.team.allauth_adapters.SessionSerializer"

# The size of a body is limited while it streams in, by `server.app`.
DATA_UPLOAD_MAX_MEMORY_SIZE = None
DATA_UPLOAD_MAX_NUMBER_FIELDS = 50_000
FILE_UPLOAD_HANDLERS = ["django.core.files.uploadhandler.MemoryFileUploadHandler"]
FILE_UPLOAD_MAX_MEMORY_SIZE = MAX_BODY_BYTES = 8 * 1024 * 1024

LANGUAGE_CODE = "en"
LANGUAGES = [("en", "English"), ("zh-hans", "简体中文")]
LOCALE_PATHS = [PACKAGE / "locale"]
TIME_ZONE = "UTC"

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"line": {"()": "dshweb.server.logs.OneLineFormatter"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "line"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},  # its warnings quote paths, and a path can be a one-time link
        "mcp": {"level": "ERROR"},  # its warnings quote requests
        "psycopg": {"level": "ERROR"},  # its warnings repeat, for each connection, an outage that is logged already
        "dshweb": {"level": "INFO"},
    },
}
