"""The Celery app. Tasks only hurry work along: whatever is due is a row, and the scheduler finds it again."""

import os

from celery import Celery
from django.conf import settings
from pgmq.base import PGMQConfig

os.environ["DJANGO_SETTINGS_MODULE"] = "signoff.settings"

app = Celery("signoff", include=["notifications.tasks", "signoff.checkpoint_mail"])
app.conf.update(
    task_ignore_result=True,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    # A full prefetch window stalls PGMQ's transport for a whole poll.
    worker_prefetch_multiplier=16,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    # The scheduler must not wait for a dead broker. One more try renews a stale connection.
    task_publish_retry_policy={"max_retries": 1, "interval_start": 0},
    broker_transport_options={"max_retries": 0},
    broker_url=settings.BROKER_URL or "pgmq://localhost",  # the host is unused: see `conn_string`
)
if settings.BROKER_URL.startswith("redis"):
    # Without these, a broker that drops packets would hold the scheduler for minutes.
    app.conf.broker_transport_options |= {"socket_connect_timeout": 2, "socket_timeout": 5}
if not settings.BROKER_URL:
    # pgmq would rebuild the string from five of its fields, unquoted, and so drop `sslmode` among others.
    PGMQConfig.dsn = property(lambda config: config.conn_string)  # type: ignore[method-assign,assignment]
    app.conf.broker_transport_options |= {
        "conn_string": settings.DATABASE_URL,
        "init_extension": False,
        "use_notify": True,
        "wait_time_seconds": 0,
        "notify_throttle_interval_ms": 0,
        "visibility_timeout": 60,
        "pool_size": 4,
    }
