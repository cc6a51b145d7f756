"""Older versions of A2A, and other libraries' own interfaces. Each translates to the core's 1.0."""
