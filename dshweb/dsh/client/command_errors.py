"""Why a command stopped, or a file could not be read."""


def gettext_noop(message: str) -> str:
    """Mark a sentence for the pages to translate. A member's machine has no Django, and shows it as it is."""
    return message


class CommandError(Exception):
    """Something that the member must put right; the message says what."""


class UnreadableFileError(CommandError):
    """`reason` never quotes the file, which may hold keys."""

    def __init__(self, file: str, line: int, reason: str) -> None:
        super().__init__(f"{file}, line {line}: {reason}")
        self.file = file
        self.line = line
        self.reason = reason


def decode_file(file: str, content: bytes) -> str:
    """A byte-order mark stays in the text, so that the file can be written back with it."""
    try:
        return content.decode()
    except UnicodeDecodeError as error:
        reason = gettext_noop("This is not UTF-8, which is all that DSH reads. Save the file as UTF-8.")
        raise UnreadableFileError(file, content.count(b"\n", 0, error.start) + 1, reason) from None
