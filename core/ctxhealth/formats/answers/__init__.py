"""A reply as a provider would send it: the inverse of `formats.replies`."""
