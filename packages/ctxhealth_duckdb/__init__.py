"""Part of ctxhealth."""
