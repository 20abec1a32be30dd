"""Exceptions. Each is also the built-in one that Python code would expect."""


class Error(Exception):
    """The base of the package's own exceptions."""

    def __str__(self) -> str:
        # KeyError would put the message in quotes.
        return Exception.__str__(self)


class UnknownNameError(Error, KeyError, IndexError):
    """There is no iteration, record or component of that name."""


class ErrorNoSuchAttribute(Error, KeyError, AttributeError):
    """The object has no attribute of that name."""


class UnwrittenCellsError(Error, ValueError):
    """A load met cells that nobody wrote, in a type that has no NaN."""


class DamagedFileError(Error, OSError):
    """A file is cut short, fails its checksum or breaks its format."""


class ErrorWrongAPIUsage(Error, ValueError, RuntimeError):
    """A call contradicts an earlier one, or the way in which the series was opened."""


class ErrorIllegalInOpenPMDStandard(Error, ValueError):
    """The standard or the format forbids a name or a value."""


class ErrorBackendConfigSchema(Error, ValueError):
    """An option is misspelt, or has a value that it cannot take."""


class ErrorOperationUnsupportedInBackend(Error, NotImplementedError):
    """The request or the file is valid, but beyond this backend or this build."""


class ErrorInternal(Error):
    """Never raised; scripts for openPMD-api may name it."""
