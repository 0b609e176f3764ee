"""What a layout can raise."""


class LayoutError(ValueError):
    """The input cannot be laid out. The message names the cause and its location."""


class LayoutTooLarge(LayoutError):  # noqa: N818
    """The input is past one of the stated limits."""


class BackendUnavailable(LayoutError):  # noqa: N818
    """A back end cannot run here. The message says why."""


class LayoutCancelled(Exception):  # noqa: N818
    """The progress callback returned False."""
