"""What people read: terminal, figures, CSV and HTML."""
