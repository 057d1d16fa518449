from approvals.models import Outbox


def dispatch() -> bool:
    """With no channel to tell, the outbox is simply emptied."""
    Outbox.objects.all().delete()
    return False
