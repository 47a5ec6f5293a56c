"""The errors that a user is meant to read."""


class InputError(ValueError):
    """Bad input. The message names the file, the cause and what to do."""


class MissingVoxelSize(InputError):
    """A volume does not say how large its voxels are, and nobody else did."""


class Cancelled(Exception):
    """Raised by a progress callback to stop the work."""
