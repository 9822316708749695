"""The one error that a user can act on."""


class InputError(ValueError):
    """A file, option or parameter is wrong; the message names the cause and the remedy."""
