"""Providers' message formats: lossless conversion and validity rules."""
