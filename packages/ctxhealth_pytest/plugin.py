"""Golden snapshots of compiled packs."""
