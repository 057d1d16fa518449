"""Rules that an agent has earned, drawn from what people decided. Pure: an admin applies them."""
