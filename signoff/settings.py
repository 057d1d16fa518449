"""Django's settings, from the `SIGNOFF_*` variables that docs/settings.md lists."""

import hashlib
from pathlib import Path
from urllib.parse import urlsplit

from psycopg.conninfo import conninfo_to_dict

from accounts.signin.config import oidc_provider, passwords_allowed
from notifications import channel_apps
from notifications.email.config import mail_server
from notifications.slack.config import slack_app
from signoff import datadir, environment
from signoff.pooler import pooler_url

BASE_DIR = Path(__file__).resolve().parent.parent
SECRET_KEY = datadir.secret_key()
# An agent on this machine could read our keys there, so such a read asks.
PRIVATE_FOLDERS = (str(datadir.data_dir_path()),)
SEALS_DIR = datadir.data_dir_path() / "seals"

PUBLIC_URL = environment.public_url()
EXPIRY_SECONDS = environment.seconds("SIGNOFF_EXPIRY_SECONDS", 72 * 3600)
CLAIM_SECONDS = environment.seconds("SIGNOFF_CLAIM_SECONDS", 90)
LEASE_SECONDS = environment.seconds("SIGNOFF_LEASE_SECONDS", 90)
CHECKPOINT_SECONDS = environment.seconds("SIGNOFF_CHECKPOINT_SECONDS", 24 * 3600)

EMAIL_URL = environment.text("SIGNOFF_EMAIL_URL")
SLACK_BOT_TOKEN = environment.text("SIGNOFF_SLACK_BOT_TOKEN")
try:
    MAIL_SERVER = mail_server(EMAIL_URL, environment.text("SIGNOFF_EMAIL_FROM"), PUBLIC_URL)
    SLACK_APP = slack_app(
        SLACK_BOT_TOKEN,
        environment.text("SIGNOFF_SLACK_SIGNING_SECRET"),
        environment.text("SIGNOFF_SLACK_CHANNEL"),
        environment.text("SIGNOFF_SLACK_API_URL"),
        environment.text("SIGNOFF_SLACK_APP_TOKEN"),
    )
    OIDC = oidc_provider(environment.text)
    PASSWORDS_ALLOWED = passwords_allowed(environment.text, OIDC)
except ValueError as _error:
    raise datadir.SetupError(str(_error)) from None

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "allauth.socialaccount",
    "audit",
    "accounts",
    "accounts.signin",
    "policy",
    "approvals",
    "insights",
    "notifications",
    *channel_apps(),
    "signoff",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "signoff.middleware.PageRules",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "accounts.sessions.LiveSessions",
    "django.contrib.messages.middleware.MessageMiddleware",
    "allauth.account.middleware.AccountMiddleware",
]
ROOT_URLCONF = "signoff.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [BASE_DIR / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [BASE_DIR / "static"]
WHITENOISE_USE_FINDERS = True
USE_I18N = False
TIME_ZONE = "UTC"

PAGE_THREADS = 6
SLACK_THREADS = 6
# Enough that each channel can have all its lanes hang and leave the others theirs.
WORKER_THREADS = 5 * len(channel_apps()) + 1
DATABASE_URL = datadir.database_url()
# Only Django's connections may go through a transaction pooler. The others need their sessions.
POOLER_URL = pooler_url()
_connection = conninfo_to_dict(POOLER_URL or DATABASE_URL)
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": _connection.pop("dbname", "signoff"),
        "CONN_HEALTH_CHECKS": True,
        "DISABLE_SERVER_SIDE_CURSORS": bool(POOLER_URL),
        "OPTIONS": _connection
        | {"pool": {"min_size": 1, "max_idle": 60, "max_size": WORKER_THREADS + 2, "timeout": 10}},
    }
}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

AUTH_USER_MODEL = "accounts.User"
AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_REDIRECT_URL = "/"
ACCOUNT_LOGOUT_REDIRECT_URL = "/accounts/login/"
ACCOUNT_ADAPTER = "accounts.adapter.SignIn"
ACCOUNT_LOGIN_METHODS = {"email"}
ACCOUNT_SIGNUP_FIELDS = ["email*", "password1*"]
ACCOUNT_USER_MODEL_USERNAME_FIELD = None
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_SESSION_REMEMBER = True
# Nothing is counted by address: behind a proxy, a whole company signs in from one.
ACCOUNT_RATE_LIMITS = {"login": None, "login_failed": "5/5m/key,20/h/key"}
# Wrong guesses and spent codes, for all web processes. A small cache could be flooded to make it forget.
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "signin_cache",
        "OPTIONS": {"MAX_ENTRIES": 500_000},
    }
}
PASSWORD_RESET_TIMEOUT = 3600
MFA_ADAPTER = "accounts.adapter.SecondFactor"
MFA_TOTP_ISSUER = "Signoff"
MFA_TOTP_TOLERANCE = 1
SOCIALACCOUNT_ADAPTER = "accounts.signin.oidc.SingleSignOn"

_public = urlsplit(PUBLIC_URL)
_public_host = f"[{_public.hostname}]" if ":" in (_public.hostname or "") else _public.hostname
ALLOWED_HOSTS = [_public_host, "127.0.0.1", "localhost", "[::1]"]
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
CSRF_FAILURE_VIEW = "signoff.middleware.stale_form"
# Cookies ignore ports, so the demo and a real server on one machine would sign each other out.
_installation = hashlib.sha256(b"cookies " + SECRET_KEY.encode()).hexdigest()[:6]
SESSION_ENGINE = "accounts.session_store"
SESSION_COOKIE_NAME = f"signoff_session_{_installation}"
CSRF_COOKIE_NAME = f"signoff_csrf_{_installation}"
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = _public.scheme == "https"
SECURE_SSL_HOST = _public.netloc
SECURE_HSTS_SECONDS = environment.HSTS_SECONDS if SECURE_SSL_REDIRECT else 0
SECURE_HSTS_INCLUDE_SUBDOMAINS = True
# HSTS preloading binds a company's whole domain for years, which is not for one app to ask.
SILENCED_SYSTEM_CHECKS = ["security.W021"]
TRUSTED_PROXIES = environment.trusted_proxies()
# An edit of a 4 MiB input, percent-encoded.
DATA_UPLOAD_MAX_MEMORY_SIZE = 16 * 1024 * 1024

BROKER_URL = environment.text("SIGNOFF_BROKER_URL")

METRICS_TOKEN = environment.text("SIGNOFF_METRICS_TOKEN")
if METRICS_TOKEN and not (len(METRICS_TOKEN) >= 16 and METRICS_TOKEN.isascii()):
    raise datadir.SetupError("SIGNOFF_METRICS_TOKEN must be 16 or more ASCII characters, chosen at random.")

_log_format = environment.text("SIGNOFF_LOG_FORMAT", "text").lower()
if _log_format not in ("text", "json"):
    raise datadir.SetupError(f"SIGNOFF_LOG_FORMAT must be text or json, not {_log_format!r}.")
LOGGING_CONFIG = "signoff.logs.configure"
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"text": {"class": "signoff.logs.Text"}, "json": {"class": "signoff.logs.Json"}},
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": _log_format}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    # A 4xx line would put one-time links into the log.
    "loggers": {"django": {"handlers": [], "level": "ERROR"}, "psycopg.pool": {"level": "ERROR"}},
}
