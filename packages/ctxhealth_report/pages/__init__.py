"""What each kind of Context MRI page says, as plain data. The templates decide how it looks."""
