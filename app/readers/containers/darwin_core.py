"""Darwin Core archives, read as their `meta.xml` specifies (TDWG, Darwin Core text guide)."""

import io
import posixpath
import re
import zipfile
from dataclasses import replace
from functools import partial
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from app.core.errors import TableParseError
from app.core.limits import MAX_LABEL_LENGTH
from app.readers.containers.archives import extract_member, list_members, select_member
from app.readers.containers.text import TableSchema, TextSource, open_text
from app.readers.errors import quote_text
from app.readers.limits import MIB, make_expansion_error
from app.readers.options import TableOptions
from app.readers.values.names import normalize_name

_METAFILE = "meta.xml"
_MAX_FIELDS = 1000


def open_darwin_core(archive: zipfile.ZipFile, options: TableOptions, max_bytes: int) -> TextSource | None:
    """Open the table that includes `options.member`; by default the occurrences, or else the core.

    Returns None if the archive has no metafile, or the metafile does not describe that member.
    """
    metafile = next((name for name in list_members(archive) if posixpath.basename(name) == _METAFILE), None)
    if metafile is None:
        return None
    tables = _parse_metafile(archive, metafile, is_required=not options.member)
    locations = {table: _resolve_locations(table, metafile) for table in tables}
    if options.member:
        member = select_member(archive, options.member)
        candidates = [table for table in tables if member in locations[table]]
    else:
        candidates = [table for table in tables if _has_row_type(table, "Occurrence")] or tables
    if not candidates:
        return None

    selected = [candidates[0]]
    if _has_row_type(candidates[0], "Occurrence") and _has_row_type(tables[0], "Event"):
        selected.append(tables[0])
    paths = [path for table in selected for path in locations[table]]
    for path in paths:
        if path not in archive.NameToInfo:
            detail = f"{_METAFILE} lists {quote_text(path)}, which is not in the archive. Send the complete archive."
            raise TableParseError("/file", detail)
    if sum(archive.getinfo(path).file_size for path in paths) > max_bytes:
        raise make_expansion_error(max_bytes)
    source, *events = (_open_table(archive, table, locations[table], options, max_bytes) for table in selected)
    return replace(source, events=events[0] if events else None)


def _parse_metafile(archive: zipfile.ZipFile, metafile: str, *, is_required: bool) -> list[Element]:
    """Return the `core` element, followed by the `extension` elements."""
    if archive.getinfo(metafile).file_size <= MIB:
        try:
            root = ElementTree.fromstring(extract_member(archive, metafile))
            return root.findall("{*}core") + root.findall("{*}extension")
        except ElementTree.ParseError, LookupError, ValueError:
            pass
    if is_required:
        detail = f"{_METAFILE} is not well-formed XML of at most 1 MiB. Correct it, or set member to the table to read."
        raise TableParseError("/member", detail)
    return []


def _has_row_type(table: Element, row_type: str) -> bool:
    return table.get("rowType", "").endswith(f"/{row_type}")


def _resolve_locations(table: Element, metafile: str) -> list[str]:
    """Return the distinct archive paths of a table's files, which are URLs relative to the metafile."""
    urls = [(location.text or "").strip().replace("\\", "/") for location in table.iterfind("{*}files/{*}location")]
    directory = posixpath.dirname(metafile)
    return list(dict.fromkeys(posixpath.normpath(posixpath.join(directory, unquote(url))) for url in urls or [""]))


def _open_table(
    archive: zipfile.ZipFile, table: Element, paths: list[str], options: TableOptions, max_bytes: int
) -> TextSource:
    openers = [partial(io.BytesIO, extract_member(archive, path)) for path in paths]
    source = open_text(openers, "zip", options.encoding or table.get("encoding"), max_bytes)
    first_line = next(source.iterate_blocks(), b"").partition(b"\n")[0].decode()
    # The default delimiter is a comma, but metafiles of tab-separated tables omit the attribute too.
    delimiter = _get_character(table, "fieldsTerminatedBy", "") or ("\t" if "\t" in first_line else ",")
    quote_character = _get_character(table, "fieldsEnclosedBy", '"')
    # A metafile that maps no column to a term relies on the headings.
    header_line_count = _parse_integer(table, "ignoreHeaderLines") or int(table.find("{*}field[@index]") is None)
    first_cells = [normalize_name(cell).strip("\"'") for cell in first_line.split(delimiter, _MAX_FIELDS)[:_MAX_FIELDS]]
    headings = first_cells if header_line_count else [""] * len(first_cells)
    return replace(
        source,
        origin=source.origin | {"member": paths[0], "delimiter": delimiter},
        delimiter=delimiter,
        quote_character=quote_character,
        schema=_build_schema(table, headings, header_line_count),
    )


def _build_schema(table: Element, headings: list[str], header_line_count: int) -> TableSchema:
    """Name each column by its term, or by its heading if it has none. A field with no index is a constant column."""
    fields = table.findall("{*}field")[:_MAX_FIELDS]
    key = next((element for element in table if element.tag.endswith("id")), None)
    key_index = 0 if key is None else _parse_integer(key, "index") or 0
    indices = [_parse_integer(field, "index") for field in fields]
    column_count = max(len(headings), key_index + 1, *(index + 1 for index in indices if index is not None))
    terms = [""] * column_count
    aliases: dict[str, int] = {}
    defaults: dict[int, str] = {}
    for field, index in zip(fields, indices, strict=True):
        if index is None:
            index = len(terms)
            terms.append("")
        term = re.split("[/#:]", field.get("term", ""))[-1]
        terms[index] = terms[index] or term
        aliases.setdefault(term.lower(), index)
        if default := normalize_name(field.get("default", "")):
            defaults[index] = default[: MAX_LABEL_LENGTH + 1]

    for index, heading in enumerate(headings):
        # A heading that is another column's term must not shadow it.
        if heading and aliases.setdefault(heading.lower(), index) == index:
            terms[index] = terms[index] or heading
    terms[key_index] = terms[key_index] or "id"
    return TableSchema(terms, header_line_count, aliases, defaults, key_index, has_comments=True)


def _get_character(table: Element, attribute: str, default: str) -> str:
    value = table.get(attribute, default).replace("\\t", "\t")
    if len(value) > 1 or not value.isascii() or not (value.isprintable() or value == "\t"):
        detail = f"{attribute} in {_METAFILE} is {quote_text(value)}. Only one ASCII character is supported."
        raise TableParseError("/file", detail)
    return value


def _parse_integer(element: Element, attribute: str) -> int | None:
    value = element.get(attribute, "").strip()
    if value and not re.fullmatch("[0-9]{1,3}", value):
        detail = f"{attribute} in {_METAFILE} is {quote_text(value)}. It must be an integer from 0 to 999."
        raise TableParseError("/file", detail)
    return int(value) if value else None
