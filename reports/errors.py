class BadResults(Exception):
    """Results can't be read, merged or written. The message is one line, for the user."""
