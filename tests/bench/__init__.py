"""`make bench`: the echo agent beside other servers, and how its costs grow. Linux only."""
