"""Optional features. extensions.py lists them, and the settings that turn them on."""
