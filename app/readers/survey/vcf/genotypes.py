"""Vectorized parsing of the GT field."""

import numpy as np

from app.core.arrays import Array, Bools, Ints
from app.core.errors import LimitExceededError, TableParseError
from app.readers.delimited.table import Table
from app.readers.errors import quote_text
from app.readers.limits import MIB
from app.readers.survey.vcf.sites import ALT, FIRST_SAMPLE, Sites
from app.readers.values.cells import is_in

_MAX_ALLELES_PER_SITE = 1000
_MAX_GENOTYPE_LENGTH = 200
# The product of alleles and samples in one block of text.
_MAX_BLOCK_CELLS = 64 * MIB


def parse_dosages(table: Table, sites: Sites, allele_counts: Ints) -> tuple[Array, Bools]:
    """Count each sample's copies of each alternate allele, for any ploidy.

    All genotypes are scanned together, one character at a time.

    Returns:
        The dosages, of shape (alleles, samples), and which genotypes, (sites, samples), have a missing call.
    """
    text, starts = sites.text, np.ascontiguousarray(sites.separators[:, FIRST_SAMPLE:-1])
    if allele_counts.max() > _MAX_ALLELES_PER_SITE or allele_counts.sum() * starts.shape[1] > _MAX_BLOCK_CELLS:
        detail = (
            f"Sites from row {sites.row_numbers[0]} have too many alternate alleles. Split them with bcftools norm."
        )
        raise LimitExceededError("/file", detail)
    site_indices = np.repeat(np.arange(len(allele_counts)), allele_counts)
    first_alleles = np.cumsum(allele_counts) - allele_counts
    allele_numbers = (np.arange(site_indices.size) - first_alleles[site_indices] + 1).astype(np.uint16)[:, None]
    max_numbers = (allele_counts * ~is_in(sites.get_fields(ALT), ["."])).astype(np.uint16)[:, None]

    dosages = np.zeros((site_indices.size, starts.shape[1]), np.uint8)
    # The allele number being read, and whether the genotype has more characters.
    numbers = np.zeros(starts.shape, np.uint16)
    is_open = np.ones(starts.shape, bool)
    is_missing = np.zeros(starts.shape, bool)
    for offset in range(1, _MAX_GENOTYPE_LENGTH):
        characters = text[offset:].take(starts, mode="clip")
        digits = characters - np.uint8(ord("0"))
        is_digit = is_open & (digits < 10)
        is_dot = is_open & (characters == ord("."))
        is_missing |= is_dot
        completed = numbers * ~is_digit
        if completed.any():
            dosages += completed[site_indices] == allele_numbers
        numbers = (10 * numbers + digits) * is_digit
        is_open &= (characters != ord("\t")) & (characters != ord("\n")) & (characters != ord(":"))
        is_separator = (characters == ord("/")) | (characters == ord("|"))
        is_invalid = (is_open & ~(is_digit | is_dot | is_separator)) | (numbers > max_numbers)
        if is_invalid.any():
            raise _make_genotype_error(table, sites, is_invalid)
        if not is_open.any():
            return dosages, is_missing
    raise _make_genotype_error(table, sites, is_open)


def _make_genotype_error(table: Table, sites: Sites, is_invalid: Bools) -> TableParseError:
    site, sample = np.argwhere(is_invalid)[0].tolist()
    genotype = sites.get_fields(FIRST_SAMPLE + sample)[site].as_py().partition(":")[0]
    detail = (
        f"{quote_text(genotype)} is not a genotype of the alleles in REF and ALT. Correct it, or write ./. for none."
    )
    return table.header.make_error(sites.row_numbers[site], FIRST_SAMPLE + sample, detail)
