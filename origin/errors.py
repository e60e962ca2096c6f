class BadRecording(Exception):
    """A recording can't be read or written. The message is one line, for the user."""
