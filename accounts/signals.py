from django.dispatch import Signal

# Sent inside a deactivation's transaction, with `actor` and `user_id`, for what the apps above this one keep.
access_ended = Signal()
