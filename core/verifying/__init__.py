"""From the keeps to a result that can be handed over."""
