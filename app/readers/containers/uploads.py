"""Detection of an upload's format from its content, and an estimate of the memory needed to read it."""

import gzip
import io
import re
import zipfile
import zlib
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from app.core.errors import InvalidInputError, LevyError, TableParseError
from app.readers.containers import archives, typed_files, workbook
from app.readers.containers.archives import GZIP_SIGNATURE, ZIP_SIGNATURE
from app.readers.containers.darwin_core import open_darwin_core
from app.readers.containers.text import Opener, TextSource, count_lines, open_text
from app.readers.errors import attach_table_outline
from app.readers.limits import MAX_LISTED, MIB, make_expansion_error
from app.readers.options import TableOptions

_BIOM_REMEDY = "Export it with `biom convert -i table.biom -o table.tsv --to-tsv`, and send table.tsv."
# The error message for each unsupported format, by the pattern of its first bytes.
_UNSUPPORTED_FORMATS = {
    rb"\x89HDF": f"This is HDF5, as BIOM 2 is. {_BIOM_REMEDY}",
    rb'\s*\{.*(Biological Observation Matrix|"matrix_type"|"rows"\s*:\s*\[)': f"This is BIOM. {_BIOM_REMEDY}",
    rb'\s*(\[\s*)?\{\s*"': "This is JSON. Send it as the body of the request, or save the table as CSV.",
    rb"[\x03\x30\x31\x83\x8b\xf5].[\x01-\x0c][\x01-\x1f].{3}\0": "This is a dBASE (dbf) file. Save it as CSV.",
    rb"RD[XA][23]\n|X\n\0\0\0": "This is an R data file. Save the table with write.csv, and send that.",
    rb"FEA1\0": "This is Feather version 1. Save the table as Parquet, Arrow IPC or CSV.",
    rb"BCF\x02": "This is BCF. Convert it with `bcftools view -Oz`, and send the VCF.",
    rb"#Compressed Format": "This is mothur's compressed count table. Expand it with count.seqs(compress=f).",
    rb"%PDF": "This is a PDF. Send the table itself, as CSV in UTF-8 or as xlsx.",
    rb"BZh\d1AY|\xfd7zXZ|7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd|.{257}ustar|PK\x03\x04|\x1f\x8b": (
        "This is an archive other than gzip or zip, or one inside another. Extract the table, and send that."
    ),
    rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)": "This is a web page or XML. Save the table as CSV or xlsx.",
}
_DAMAGE_ERRORS = (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error)
_SIGNATURE_LENGTH = 4096
_VCF_SIGNATURE = b"##fileformat=VCF"
# A VCF is streamed and reduced to one bit per genotype, so it may expand to this multiple of the usual limit.
_VCF_SIZE_FACTOR = 4

_DEFLATE_MAX_RATIO = 1032
_PROBE_SIZE = 4 * MIB
_BASE_MEMORY = 4 * MIB
# Short distinct names cost the most per byte. The limits on names, rows and cells bound the total.
_MEMORY_PER_BYTE = 30
_MEMORY_PER_ROW = 110
_MAX_MEMORY = 1350 * MIB


def open_upload(options: TableOptions, max_bytes: int) -> TextSource:
    """Open `options.file` as text, whatever its container. `max_bytes` limits its decompressed size."""
    try:
        if options.file.startswith(ZIP_SIGNATURE):
            archive = archives.open_zip(options.file)
            if not workbook.detect_workbook_format(archive):
                return _open_archive(archive, options, max_bytes)
        if options.member:
            detail = "The file is not a zip archive of tables, so it has no members. Remove member."
            raise InvalidInputError("/member", detail)
        return _open_single_file(options, max_bytes)
    except _DAMAGE_ERRORS:
        raise TableParseError("/file", "The file is cut short or damaged. Save it and send it again.") from None


def _open_archive(archive: zipfile.ZipFile, options: TableOptions, max_bytes: int) -> TextSource:
    outline = {"members": archives.list_members(archive)[:MAX_LISTED]}
    with attach_table_outline(outline):
        if source := open_darwin_core(archive, options, max_bytes):
            _reject_sheet(options)
            return replace(source, origin=source.origin | outline)
        member = archives.select_member(archive, options.member)
        names = [member, *archives.select_sas_catalogs(archive, member)]
        if sum(archive.getinfo(name).file_size for name in names) > max_bytes:
            raise make_expansion_error(max_bytes)
        content, *catalogs = (archives.extract_member(archive, name) for name in names)
        source = _open_single_file(replace(options, file=content), max_bytes, *catalogs)
    return replace(source, origin=source.origin | outline | {"format": "zip", "member": member})


def _open_single_file(options: TableOptions, max_bytes: int, sas_catalog: bytes = b"") -> TextSource:
    content = options.file
    if content.startswith(workbook.XLS_SIGNATURE):
        return workbook.open_workbook(options, "xls", len(content), max_bytes)
    if content.startswith(ZIP_SIGNATURE):
        archive = archives.open_zip(content)
        if file_format := workbook.detect_workbook_format(archive):
            return workbook.open_workbook(options, file_format, archives.get_uncompressed_size(archive), max_bytes)
    _reject_sheet(options)
    if file_format := typed_files.detect_typed_format(content):
        return typed_files.open_typed_file(options, file_format, max_bytes, sas_catalog)
    if content.startswith(GZIP_SIGNATURE):
        return _open_plain_text(partial(_open_gzip, content), "gzip", options, max_bytes)
    return _open_plain_text(partial(io.BytesIO, content), "text", options, max_bytes)


def _reject_sheet(options: TableOptions) -> None:
    if options.sheet:
        raise InvalidInputError("/sheet", "The file is not a workbook, so it has no sheets. Remove sheet.")


def _open_plain_text(opener: Opener, file_format: str, options: TableOptions, max_bytes: int) -> TextSource:
    with opener() as stream:
        prefix = stream.read(_SIGNATURE_LENGTH)
    if typed_format := typed_files.detect_typed_format(prefix):
        raise TableParseError("/file", f"This is a gzipped {typed_format} file. Decompress it, and send that.")
    for pattern, detail in _UNSUPPORTED_FORMATS.items():
        if re.match(pattern, prefix, re.DOTALL):
            raise TableParseError("/file", detail)
    if prefix.startswith(_VCF_SIGNATURE):
        max_bytes *= _VCF_SIZE_FACTOR
    return open_text([opener], file_format, options.encoding, max_bytes)


def _open_gzip(content: bytes) -> Any:
    return gzip.open(io.BytesIO(content))


def estimate_peak_memory(content: bytes, max_bytes: int) -> int:
    """Estimate the bytes needed to read `content`, besides `content` itself and including any child process."""
    if typed_files.detect_typed_format(content):
        return min(2 * typed_files.estimate_converter_memory(len(content)), _MAX_MEMORY)
    size = len(content)
    text = content
    is_workbook = content.startswith(workbook.XLS_SIGNATURE)
    with suppress(LevyError, *_DAMAGE_ERRORS):
        if content.startswith(GZIP_SIGNATURE):
            # The size in the trailer describes only the last gzip member.
            text = _open_gzip(content).read(_PROBE_SIZE)
            size = len(text) if len(text) < _PROBE_SIZE else _DEFLATE_MAX_RATIO * len(content)
        elif content.startswith(ZIP_SIGNATURE):
            archive = archives.open_zip(content)
            text = b""
            is_workbook = bool(workbook.detect_workbook_format(archive))
            ratio = _DEFLATE_MAX_RATIO if archives.has_compressed_member(archive) else 1
            size = ratio * archives.get_uncompressed_size(archive)
    size = min(size, max_bytes)
    if is_workbook:
        return min(workbook.estimate_converter_memory(size) + 4 * size, _MAX_MEMORY)
    row_count = count_lines(text) if len(text) == size else size // 2
    return min(_BASE_MEMORY + _MEMORY_PER_BYTE * size + _MEMORY_PER_ROW * row_count, _MAX_MEMORY)
