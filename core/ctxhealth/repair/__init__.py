"""Making a request valid, small and on track."""
