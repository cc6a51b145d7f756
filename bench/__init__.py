"""`make bench`: our server beside others, and how its costs grow. Linux only."""
