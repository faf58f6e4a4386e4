"""Detecting a file's encoding, and converting it to UTF-8."""

import codecs
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from etlrelay.diagnostics import no_such
from etlrelay_csv.errors import CsvError
from etlrelay_csv.syntax import Block

# UTF-32 comes first, because its little-endian mark starts with that of UTF-16.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_OTHER_FORMATS = {
    b"PAR1\x15": "a Parquet file",
    b"PK\x03\x04": "a zip archive or an Excel workbook",
    b"\xd0\xcf\x11\xe0": "an old Excel workbook",
    b"\x1f\x8b": "compressed with gzip",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"SQLite format 3\0": "a SQLite database",
    b"%PDF-": "a PDF document",
}
_MULTIBYTE = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xf4][\x80-\xbf]{2}")
_LINE = re.compile(rb"[^\r\n]+")
_FIX = "set the option encoding, or save the file as UTF-8"


def check_encoding(name: str) -> str:
    """`name`, if it is a text encoding; ValueError otherwise."""
    try:
        "".encode(name)
    except LookupError:
        usual = ["utf-8", "utf-16", "cp1252", "cp1250", "cp1251", "latin-1", "shift_jis", "gb18030"]
        raise ValueError(no_such("encoding", name, usual)) from None
    return name


def evident_encoding(head: bytes) -> str | None:
    """The encoding that the first bytes show, if any. CsvError for a known binary format."""
    for signature, what in _OTHER_FORMATS.items():
        if head.startswith(signature):
            raise CsvError(f"this is not CSV: it is {what}; check the path and the format")
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    even, odd = head[0:64:2], head[1:64:2]
    for zeros, letters, encoding in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if len(zeros) > 1 and zeros.count(0) > len(zeros) / 2 and 0 not in letters:
            return encoding
    return None


def transcode(chunks: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    """`chunks` of a known encoding as UTF-8, without any byte-order mark."""
    decoder = codecs.getincrementaldecoder(encoding)()
    line, started = 1, False
    try:
        for chunk in chunks:
            text = decoder.decode(chunk)
            if text and not started:
                text, started = text.removeprefix("\ufeff"), True
            line += text.count("\n")
            yield text.encode()
        yield decoder.decode(b"", final=True).encode()
    except UnicodeDecodeError as error:
        line += error.object[: error.start].decode(error.encoding, "ignore").count("\n")
        raise CsvError(f"line {line}: the text is not valid {encoding}; {_FIX}") from None


class Utf8OrWindows:
    """Decides between UTF-8 and cp1252 at a file's first accent, however far down that is.

    The two agree on everything before it. A file that has lines of each is refused, because
    either reading would garble some of them.
    """

    def __init__(self) -> None:
        self.utf8_line: int | None = None
        self.windows_line: int | None = None

    def recode(self, block: Block) -> Block:
        if block.data.isascii():
            return block
        try:
            block.data.decode()
        except UnicodeDecodeError as error:
            self.windows_line = self.windows_line or block.line_at(error.start)
        self.utf8_line = self.utf8_line or _first_utf8_line(block)
        if self.windows_line is None:
            return block
        if self.utf8_line is not None:
            raise CsvError(
                f"line {self.windows_line}: the text is not valid UTF-8, though line "
                f"{self.utf8_line} has UTF-8 characters; repair it, or set the option encoding"
            )
        try:
            return replace(block, data=block.data.decode("cp1252").encode())
        except UnicodeDecodeError as error:
            line = block.line_at(error.start)
            raise CsvError(f"line {line}: the text is neither UTF-8 nor cp1252; {_FIX}") from None


def _first_utf8_line(block: Block) -> int | None:
    """The first line whose accents are mostly valid UTF-8. The cp1252 `ß“` is valid by chance."""
    if _MULTIBYTE.search(block.data):
        for line in _LINE.finditer(block.data):
            if not line[0].isascii():
                text = line[0].decode(errors="surrogateescape")
                invalid = sum("\udc80" <= character <= "\udcff" for character in text)
                valid = sum(not character.isascii() for character in text) - invalid
                if valid > invalid:
                    return block.line_at(line.start())
    return None
