"""A file, folder, Hub id or module becomes named matrices."""
