"""A workbook as a zip of parts: where each is, and which sheets there are."""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.sax.saxutils import quoteattr

from python_calamine import CalamineError

from etlrelay.diagnostics import no_such
from etlrelay.plugins import ReaderError

MAX_UNPACKED_BYTES = 2 * 1024**3

_MAIN = "xl/workbook.xml"
_MAIN_LINKS = "xl/_rels/workbook.xml.rels"
_SHARED = {"sharedStrings": "xl/sharedStrings.xml", "styles": "xl/styles.xml"}
_LINK_TYPES = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_CONTENT = re.compile(rb"</(?:\w+:)?(?:v|is|f)>")
_XLSXWRITER_CALC_ID = "124519"


@dataclass(frozen=True)
class Sheet:
    """One sheet, and the part that holds its cells."""

    name: str
    visible: bool
    link: str
    part: str


@contextmanager
def refusing_other_files() -> Iterator[None]:
    """Turn the libraries' errors for a file that is not a workbook into a ReaderError."""
    try:
        yield
    except (zipfile.BadZipFile, CalamineError, ElementTree.ParseError, LookupError) as error:
        raise ReaderError(
            "this is not an .xlsx workbook, or it has a password; "
            "open it, and save it as a plain .xlsx"
        ) from error


class Workbook:
    """Finds the parts by the links between them, since their names are up to the writer."""

    def __init__(self, data: bytes) -> None:
        self._data, self._archive = data, zipfile.ZipFile(io.BytesIO(data))
        if sum(member.file_size for member in self._archive.infolist()) > MAX_UNPACKED_BYTES:
            raise ReaderError(
                f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES:,} bytes; "
                "split the workbook, or save the sheet as CSV"
            )
        self._members = {_folded(name): name for name in self._archive.namelist()}
        self._main = dict(self._links("").values()).get("officeDocument", _MAIN)
        self._root = ElementTree.fromstring(self.read(self._main))
        links = self._links(self._main)
        linked = _SHARED | dict(links.values())
        self._shared = {
            usual: linked[kind]
            for kind, usual in _SHARED.items()
            if _folded(linked[kind]) in self._members
        }
        self.sheets = []
        for sheet in self._root.iterfind("{*}sheets/{*}sheet"):
            link = next((value for key, value in sheet.items() if key.endswith("}id")), "")
            visible = sheet.get("state", "visible") == "visible"
            part = links[link][1] if link in links else ""
            self.sheets.append(Sheet(sheet.attrib["name"], visible, link, part))

    def read(self, part: str) -> bytes:
        return self._archive.read(self._members[_folded(part)])

    def shared_strings(self) -> bytes:
        """The XML of the strings that cells refer to by number, if there are any."""
        part = self._shared.get(_SHARED["sharedStrings"])
        return self.read(part) if part else b""

    def awaits_calculation(self) -> bool:
        """Whether its writer left the formulas for a spreadsheet program to calculate."""
        settings = self._root.find("{*}calcPr")
        return settings is not None and (
            settings.get("fullCalcOnLoad") in ("1", "true")
            # In manual mode XlsxWriter does not ask for that.
            or (settings.get("calcId"), settings.get("calcOnSave")) == (_XLSXWRITER_CALC_ID, "0")
        )

    def choose(self, wanted: str | int | None) -> Sheet:
        """The sheet of that name or number, or else the first that is visible."""
        if wanted is None:
            return ([sheet for sheet in self.sheets if sheet.visible] or self.sheets)[0]
        if isinstance(wanted, int) and wanted <= len(self.sheets):
            return self.sheets[wanted - 1]
        named = {sheet.name: sheet for sheet in self.sheets}
        if str(wanted) not in named:
            raise ReaderError(no_such("sheet", wanted, named, "it has no"))
        return named[str(wanted)]

    def has_cells(self, sheet: Sheet) -> bool:
        """Whether any cell has content. It stops reading at the first that does."""
        if _folded(sheet.part) not in self._members:
            return False
        with self._archive.open(self._members[_folded(sheet.part)]) as stream:
            xml = b""
            while more := stream.read(65_536):
                if _CONTENT.search(xml := xml[-64:] + more):
                    return True
        return False

    def in_usual_layout(self, sheet: Sheet) -> bytes:
        """A workbook with `sheet` in it, whose parts have the names that calamine looks for.

        If the styles part had another name, calamine would read dates as numbers.
        """
        parts = {_MAIN: self._main, **self._shared}
        in_place = (usual == part == self._members[_folded(part)] for usual, part in parts.items())
        if all(in_place):
            target = re.escape(sheet.part.removeprefix("xl/"))
            linked = re.search(f'"(/xl/)?{target}"'.encode(), self.read(_MAIN_LINKS))
            if linked and self._members[_folded(sheet.part)].startswith("xl/worksheets/"):
                return self._data
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            for usual, actual in (parts | {"xl/worksheets/sheet.xml": sheet.part}).items():
                archive.writestr(usual, self.read(actual))
            archive.writestr("_rels/.rels", _links_xml(["main"], "officeDocument", _MAIN))
            links = [other.link for other in self.sheets]
            archive.writestr(_MAIN_LINKS, _links_xml(links, "worksheet", "worksheets/sheet.xml"))
        return packed.getvalue()

    def _links(self, part: str) -> dict[str, tuple[str, str]]:
        """The kind and the target of each link from `part`, by its id."""
        folder, name = posixpath.split(part)
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        if _folded(listing) not in self._members:
            return {}
        return {
            link.get("Id", ""): (
                link.get("Type", "").rpartition("/")[2],
                posixpath.normpath(posixpath.join("/", folder, link.get("Target", "")))[1:],
            )
            for link in ElementTree.fromstring(self.read(listing))
        }


def _folded(part: str) -> str:
    return unquote(part).replace("\\", "/").lower()


def _links_xml(ids: list[str], kind: str, target: str) -> str:
    links = "".join(
        f'<Relationship Id={quoteattr(link)} Type="{_LINK_TYPES}/{kind}" Target="{target}"/>'
        for link in ids
    )
    namespace = "http://schemas.openxmlformats.org/package/2006/relationships"
    return f'<Relationships xmlns="{namespace}">{links}</Relationships>'
