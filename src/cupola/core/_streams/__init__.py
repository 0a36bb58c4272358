"""Contexts, streams and events."""
