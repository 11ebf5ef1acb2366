"""The Reddit adapter."""

PLATFORM = "reddit"
