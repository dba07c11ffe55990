"""Hook specifications and the plugin registry."""
