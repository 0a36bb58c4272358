"""Errors, ownership and the line to the driver: what the rest of core stands on."""
