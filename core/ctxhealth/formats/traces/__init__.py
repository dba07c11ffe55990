"""Sessions as other tools record them: OpenTelemetry spans and Claude Code logs."""
