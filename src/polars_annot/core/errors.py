"""The errors this package raises. Each message names the cause and the remedy."""


class AnnotError(ValueError):
    """Base of every error raised by polars-annot."""


class ArgumentError(AnnotError):
    """An argument or the frame's schema is wrong. Raised at the call."""


class DataError(AnnotError):
    """The values in the frame are wrong. Raised when the plan runs."""


class SampleError(AnnotError):
    """The frame is not the design or the sample that the verb needs."""
