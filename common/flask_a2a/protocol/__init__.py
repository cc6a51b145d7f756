"""The protocol as data: its objects, its errors and its older versions. No I/O."""
