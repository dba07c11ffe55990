"""Live recording: everything between an adapter and a store."""
