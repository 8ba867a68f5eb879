"""What sensors measure: models and recorded logs."""
