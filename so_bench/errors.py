"""The errors a user can cause or mend. The command line prints them without a traceback."""


class BenchError(Exception):
    """The command could not run. The message names what is wrong and the way out."""

    exit_code = 2


class FileError(BenchError):
    """A file is missing, unreadable or not what it should be."""
