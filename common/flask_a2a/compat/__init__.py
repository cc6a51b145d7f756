"""Older versions of A2A, and other libraries' own interfaces, each translated to 1.0's JSON."""
