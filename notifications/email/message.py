from email.headerregistry import Address
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import format_datetime

from django.template.loader import render_to_string
from django.utils import timezone

from approvals.models import Call
from effects.text import one_line
from notifications.notice import notice_of

LONGEST_SUBJECT = 120


def compose(call: Call, sender: Address, to: str, delivery_id: int) -> EmailMessage:
    notice = notice_of(call)
    message = EmailMessage(SMTP)
    # "=?" opens an encoded word, in which an agent could hide a line break or any other text.
    subject = f"{notice.headline}: {notice.summary}".replace("=?", "= ?")
    message["Subject"] = one_line(subject, LONGEST_SUBJECT)
    message["From"] = sender
    message["To"] = to
    message["Date"] = format_datetime(timezone.now())
    # The same on a retry, so that a mailbox can drop a second copy.
    message["Message-ID"] = f"<{call.id.hex}.{delivery_id}@{sender.domain}>"
    message["Auto-Submitted"] = "auto-generated"
    message["X-Auto-Response-Suppress"] = "All"
    context = {"notice": notice}
    message.set_content(render_to_string("email/call.txt", context), cte="quoted-printable")
    html = render_to_string("email/call.html", context)
    message.add_alternative(html, subtype="html", cte="quoted-printable")
    return message
