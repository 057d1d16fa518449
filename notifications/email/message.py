"""What emails say. Both parts of each are drawn from the same facts."""

from email.message import EmailMessage
from email.policy import SMTP
from email.utils import format_datetime
from typing import Any
from uuid import uuid4

from django.conf import settings
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils import timezone

from approvals.models import Call
from approvals.templatetags.calls import RISK_LABELS
from effects.text import one_line
from notifications.models import Delivery
from notifications.notice import Roundup, notice_of

LONGEST_SUBJECT = 120
LONGEST_THREAD = 10
# Mail programs load no style sheets, so the badges of static/css/base.css are repeated here.
_BADGES = {
    RISK_LABELS["read"]: "background:#f3f3f0;color:#5b5e66",
    RISK_LABELS["write"]: "background:#e9f0fd;color:#1f55b8",
    RISK_LABELS["opaque"]: "background:#f0ebfb;color:#6239b5",
    RISK_LABELS["external_message"]: "background:#fdf2d9;color:#7d4e00",
    RISK_LABELS["destructive"]: "background:#fdecea;color:#b3261e",
}
# Python would refold a long id in References into encoded words, which no mail program matches.
_POLICY = SMTP.clone(refold_source="none")


def about_call(call: Call, delivery: Delivery, thread: list[str], domain: str) -> EmailMessage:
    """`thread` has the ids of the earlier emails to this person about this call."""
    notice = notice_of(call, delivery.about)
    # Mail programs leave "Re:" and a leading tag out when they compare subjects (RFC 5256).
    subject = f"{'Re: ' * bool(thread)}[{notice.headline}] {one_line(notice.summary, LONGEST_SUBJECT)}"
    context = {"notice": notice, "badge": _BADGES[RISK_LABELS["read"] if call.is_question else notice.risk]}
    mail = _compose("call", context, subject, f"{call.id.hex}.{delivery.pk}@{domain}", call.workspace_id)
    if thread:
        mail.set_raw("In-Reply-To", thread[-1])
        mail.set_raw("References", "\n ".join([thread[0], *thread[1:][-LONGEST_THREAD:]]))
    return mail


def about_many(roundup: Roundup, is_digest: bool, domain: str) -> EmailMessage:
    context = {
        "roundup": roundup,
        "lines": [(line, _BADGES[line.risk]) for line in roundup.lines],
        "kind": "Hourly digest" if is_digest else "Many calls at once",
    }
    subject = one_line(roundup.headline, LONGEST_SUBJECT)
    return _compose("roundup", context, subject, f"roundup.{roundup.key}@{domain}", roundup.workspace_id)


def as_test(workspace_id: int, domain: str) -> EmailMessage:
    return _compose("test", {}, "A test from Signoff", f"test.{uuid4().hex}@{domain}", workspace_id)


def _compose(name: str, context: dict[str, Any], subject: str, id: str, workspace_id: int) -> EmailMessage:
    mail = EmailMessage(_POLICY)
    # "=?" opens an encoded word, in which an agent could hide a line break or any other text.
    mail["Subject"] = subject.replace("=?", "= ?")
    mail["Date"] = format_datetime(timezone.now())
    # The same on a retry, so that a mailbox can drop a second copy.
    mail.set_raw("Message-ID", f"<{id}>")
    mail["Auto-Submitted"] = "auto-generated"
    mail["X-Auto-Response-Suppress"] = "All"
    settings_url = f"{settings.PUBLIC_URL}{reverse('my_notifications')}?workspace={workspace_id}"
    context |= {"subject": subject, "settings_url": settings_url}
    mail.set_content(render_to_string(f"email/{name}.txt", context), cte="quoted-printable")
    html = render_to_string(f"email/{name}.html", context)
    mail.add_alternative(html, subtype="html", cte="quoted-printable")
    return mail
