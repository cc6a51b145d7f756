"""The HTTP edge. A route reads a request, calls the task service, and writes the reply."""
