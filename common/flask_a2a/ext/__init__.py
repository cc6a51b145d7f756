"""Features that nothing else stands on. app.py puts each on an agent, by calling its `install`."""
