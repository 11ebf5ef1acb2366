"""Find what keeps an installation from working, and say how to put it right."""
