"""The one error that a user can act on, and words for the system's."""

import errno

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class InputError(ValueError):
    """A file, option or parameter is wrong; the message names the cause and the remedy."""


def explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.errno in NO_ROOM:
        return f"{error.strerror}. Make room, then give the same command again: nothing that was finished is lost."
    return str(error) if isinstance(error, InputError | OSError) else f"{type(error).__name__}: {error}"
