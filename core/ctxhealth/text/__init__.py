"""Facts about text: tokens, prices, atoms and secrets."""
