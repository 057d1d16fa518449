"""The tools that agents have used or reported, and what admins have said of them."""

from policy.catalogue.entries import listings

__all__ = ["listings"]
