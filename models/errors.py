"""The one kind of error that is the user's to mend."""


class UserError(ValueError):
    """Bad input, configuration or state, which a restart cannot mend.

    The message names the cause and, where there is one, the fix. It is printed without a traceback,
    so it must hold no secret and no author's identity.
    """
