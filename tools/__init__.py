"""What maintains the project. None of it is installed."""
