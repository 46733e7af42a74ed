"""Zip archives: bounded extraction, and the choice of the member to read."""

import io
import re
import zipfile

from app.core.cancellation import checkpoint
from app.core.errors import LimitExceededError, TableParseError
from app.readers.errors import MAX_REMEDIES, attach_remedies, quote_list
from app.readers.limits import MAX_MEMBERS, MIB

GZIP_SIGNATURE = b"\x1f\x8b"
ZIP_SIGNATURE = b"PK\x03\x04"

_CENTRAL_DIRECTORY_SIGNATURE = b"PK\x01\x02"
# Directories, hidden files, resource forks and lock files.
_SYSTEM_MEMBER = re.compile(r"(^|/)(__MACOSX/|\.|~\$)|/$")
_DOCUMENTATION_MEMBER = re.compile(
    r"(?i)read_?me|licen[cs]e|citation|rights|terms_of_use|manifest|(bcr|iba|usfws)codes"
)
_COMPRESSED_SUFFIXES = (".gz", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".parquet", ".arrow", ".feather", ".zsav")
_TABLE_SUFFIXES = (
    *(".csv", ".tsv", ".txt", ".tab", ".dat", ".maf", ".shared", ".vcf", ".sav", ".dta", ".sas7bdat", ".xpt"),
    *_COMPRESSED_SUFFIXES,
)


def open_zip(content: bytes) -> zipfile.ZipFile:
    """Open an archive, after bounding the size of its directory."""
    if content.count(_CENTRAL_DIRECTORY_SIGNATURE) > MAX_MEMBERS:
        detail = f"The archive has over {MAX_MEMBERS:,} members. Send the table alone, as CSV."
        raise LimitExceededError("/file", detail)
    try:
        return zipfile.ZipFile(io.BytesIO(content))
    except NotImplementedError, ValueError, OverflowError:
        raise zipfile.BadZipFile from None


def get_uncompressed_size(archive: zipfile.ZipFile) -> int:
    """Return the declared total size. `zipfile` never extracts more than is declared."""
    return sum(member.file_size for member in archive.infolist())


def has_compressed_member(archive: zipfile.ZipFile) -> bool:
    """Test whether some member may expand further after extraction."""
    return any(name.lower().endswith(_COMPRESSED_SUFFIXES) for name in list_members(archive))


def list_members(archive: zipfile.ZipFile) -> list[str]:
    """Return the paths of the user's own files."""
    return [name for name in archive.namelist() if not _SYSTEM_MEMBER.search(name)]


def extract_member(archive: zipfile.ZipFile, name: str) -> bytes:
    """Return the content of one member. The caller checks its declared size first."""
    member = archive.getinfo(name)
    is_encrypted = member.flag_bits & 1
    # For other compression methods, `zipfile` does not bound the output of one read.
    if is_encrypted or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        detail = "The archive has a password or an unsupported compression method. Extract the table, and send that."
        raise TableParseError("/file", detail)
    buffer = io.BytesIO()
    try:
        with archive.open(member) as stream:
            while chunk := stream.read(MIB):
                checkpoint()
                buffer.write(chunk)
    except NotImplementedError, ValueError, OverflowError:
        raise zipfile.BadZipFile from None
    content = buffer.getvalue()
    if content.startswith((ZIP_SIGNATURE, GZIP_SIGNATURE)) and not name.lower().endswith(_COMPRESSED_SUFFIXES):
        raise TableParseError("/file", "The archive holds another archive. Extract the table, and send that.")
    return content


def select_sas_catalogs(archive: zipfile.ZipFile, member: str) -> list[str]:
    """Return the one catalog of value labels that accompanies `member`, if that is a SAS data set and has one."""
    if not member.lower().endswith(".sas7bdat"):
        return []
    catalogs = [name for name in list_members(archive) if name.lower().endswith(".sas7bcat")]
    if len(catalogs) > 1:
        raise TableParseError("/file", f"The archive has several catalogs: {quote_list(catalogs)}. Send only one.")
    return catalogs


def select_member(archive: zipfile.ZipFile, requested_name: str | None) -> str:
    """Return the member whose path ends in `requested_name`, or else the archive's only table."""
    names = list_members(archive)
    if not requested_name and any(name.endswith("/data/feature-table.biom") for name in names):
        raise TableParseError(
            "/file",
            "This is a QIIME 2 artifact (qza). Run `qiime tools export --input-path table.qza --output-path out`, "
            "then `biom convert -i out/feature-table.biom -o table.tsv --to-tsv`, and send table.tsv.",
        )
    if not names:
        raise TableParseError("/file", "The archive is empty. Send one that holds the table.")
    tables = [
        name for name in names if name.lower().endswith(_TABLE_SUFFIXES) and not _DOCUMENTATION_MEMBER.search(name)
    ]
    tables = tables or names
    if not requested_name:
        matches = tables
    elif requested_name in names:
        matches = [requested_name]
    else:
        suffix = f"/{requested_name.strip()}".casefold()
        matches = [name for name in names if f"/{name}".casefold().endswith(suffix)]
    if len(matches) == 1:
        return matches[0]
    cause = "The archive has no single file of this name" if requested_name else "The archive holds several files"
    error = TableParseError("/member", f"{cause}. Set member to one of {quote_list(tables)}.")
    raise attach_remedies(error, *({"member": name} for name in tables[:MAX_REMEDIES]))
