"""Finding orders to an agent in text that should only inform it."""
