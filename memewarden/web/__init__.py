"""The review console and the HTTP API."""
