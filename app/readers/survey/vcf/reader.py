"""Reduces the records of a VCF to the carriers of each allele."""

import hashlib
import re
from dataclasses import replace
from itertools import compress

import numpy as np
import pyarrow.compute as pc

from app.core.arrays import Array, Bools, Floats, Ints
from app.core.errors import InvalidInputError, LimitExceededError, TableParseError
from app.readers.containers.text import TextSource
from app.readers.delimited.column import Column
from app.readers.delimited.table import Table
from app.readers.errors import attach_remedies, quote_list
from app.readers.limits import MAX_LISTED, MAX_NAMES, MIB, PREVIEW_LENGTH
from app.readers.survey.layouts import reject_unused_fields
from app.readers.survey.options import SurveyOptions
from app.readers.survey.source_formats import IN_COLUMNS
from app.readers.survey.vcf.calls import VariantCalls
from app.readers.survey.vcf.genotypes import parse_dosages
from app.readers.survey.vcf.sites import (
    ALT,
    CHROM,
    FILTER,
    FIRST_SAMPLE,
    INFO,
    POS,
    REF,
    Sites,
    filter_sites,
    iterate_sites,
)
from app.readers.values.cells import Cells, factorize_cells, is_in, is_in_ignore_case, make_cells, to_numpy
from app.readers.values.names import to_list

# No allele, an overlapping deletion that has its own record, and a gVCF's stand-ins for any other allele.
_NON_ALLELES = (".", "*", "<*>", "<NON_REF>")
_END_POSITION = re.compile(r"(?:^|;)END=(\d+)")
_MAX_LABEL_LENGTH = 100
# The product of alleles and samples.
_MAX_CELLS = 2048 * MIB
_MAX_MISSING_FRACTION = 0.5
# With fewer sites, a sample may lack that many calls by chance.
_MIN_SITES_FOR_UNCALLED_SAMPLE = 20


class _AlleleCollector:
    """Accumulates blocks of sites, keeping only the alleles that a selected sample carries.

    Attributes:
        site_count: The number of sites added.
        failed_count: Those whose FILTER is not PASS.
        allele_count: Their alternate alleles, carried or not.
        missing_counts: For each selected sample, its genotypes with a missing call.
    """

    def __init__(self, table: Table, is_sample: Bools) -> None:
        self._table, self._is_sample = table, is_sample
        self.labels: list[str] = []
        self.carrier_chunks: list[Array] = []
        self.total_chunks: list[Array] = []
        self.site_count = self.failed_count = self.allele_count = 0
        self.missing_counts = np.zeros(is_sample.sum(), np.int64)

    def add_sites(self, sites: Sites) -> None:
        allele_lists = pc.split_pattern(sites.get_fields(ALT), ",")
        dosages, is_missing = parse_dosages(self._table, sites, to_numpy(allele_lists.value_lengths()))
        dosages = dosages if self._is_sample.all() else dosages[:, self._is_sample]
        totals = dosages.sum(axis=1, dtype=np.int32)
        alleles, site_indices = allele_lists.flatten(), to_numpy(allele_lists.value_parent_indices())
        is_allele = ~is_in(alleles, _NON_ALLELES)
        is_carried = is_allele & (totals > 0)
        self.labels += _format_labels(sites, site_indices[is_carried], alleles.filter(is_carried))
        self.carrier_chunks.append(np.packbits(dosages[is_carried] > 0, axis=1))
        self.total_chunks.append(totals[is_carried])
        self.site_count += sites.row_numbers.size
        self.allele_count += int(is_allele.sum())
        self.failed_count += int(np.count_nonzero(~is_in(sites.get_fields(FILTER), ["PASS", "."])))
        if is_missing.any():
            self.missing_counts += is_missing.sum(axis=0, dtype=np.int32)[self._is_sample]
        limit = min(MAX_NAMES, _MAX_CELLS // self._is_sample.size)
        if len(self.labels) > limit:
            detail = (
                f"The limit is {limit:,} alleles. Select fewer sites, or send their frequencies as layout=spectrum."
            )
            raise LimitExceededError("/file", detail)

    def list_warnings(self) -> list[str]:
        warnings = []
        if missing_count := self.missing_counts.sum():
            fraction = self.missing_counts.mean() / self.site_count
            warnings.append(
                f"{missing_count:,} genotypes ({fraction:.1%}) have a missing call, which was read as no allele."
            )
        if self.failed_count:
            warnings.append(
                f"{self.failed_count:,} sites failed a filter and were read. To omit them, set where=FILTER=PASS."
            )
        return warnings


def read_variant_calls(source: TextSource, table: Table, options: SurveyOptions) -> VariantCalls:
    """Read the genotypes. A sample carries an allele if any of its calls is that allele, and a missing call is not."""
    is_sample = _select_samples(table, options)
    collector = _AlleleCollector(table, is_sample)
    record_count = 0
    for sites in iterate_sites(source, table):
        record_count += sites.row_numbers.size
        if (sites := filter_sites(table, sites)).row_numbers.size:
            collector.add_sites(sites)
    if not record_count:
        raise TableParseError("/file", "The VCF has no site below its #CHROM line. Send the whole file.")
    if not collector.site_count:
        raise InvalidInputError("/where", f"None of the {record_count:,} sites passes. Check the conditions.")
    names = list(compress(table.column_names[FIRST_SAMPLE:], is_sample))
    if error := _find_uncalled_samples(collector, names, options):
        raise error

    labels, carriers, totals = _merge_duplicates(
        collector.labels, np.concatenate(collector.carrier_chunks), np.concatenate(collector.total_chunks, dtype=float)
    )
    description = table.describe_source() | {
        "recognised": "VCF",
        "layout": IN_COLUMNS,
        "delimiter": "\t",
        "rows": collector.site_count,
        "ignored_columns": list(compress(table.column_names[FIRST_SAMPLE:], ~is_sample))[:MAX_LISTED],
        "absent_features": collector.allele_count - len(collector.labels),
        "first_observations": names[:PREVIEW_LENGTH],
        "first_features": labels[:PREVIEW_LENGTH],
        "warnings": collector.list_warnings(),
    }
    if table.conditions:
        description["filtered_rows"] = record_count - collector.site_count
    return VariantCalls(names, labels, carriers, totals, description)


def _find_uncalled_samples(
    collector: _AlleleCollector, names: list[str], options: SurveyOptions
) -> TableParseError | None:
    """Ask about samples whose genotyping failed, which would pass for samples with few alleles.

    Merged single-sample files write ./. for the reference allele, but then every sample has many missing calls.
    """
    fractions = collector.missing_counts / collector.site_count
    is_uncalled = (fractions >= _MAX_MISSING_FRACTION) & ~is_in_ignore_case(make_cells(names), options.keep)
    if collector.site_count < _MIN_SITES_FOR_UNCALLED_SAMPLE or not is_uncalled.any():
        return None
    if np.median(fractions) >= _MAX_MISSING_FRACTION / 2:
        return None
    uncalled = list(compress(names, is_uncalled))[:MAX_LISTED]
    detail = (
        f"At least {_MAX_MISSING_FRACTION:.0%} of the genotypes of {quote_list(uncalled, 5)} have a missing call, "
        "unlike most samples. Name each in ignore to omit it, or in keep to read its missing calls as no allele."
    )
    error = TableParseError("/file", detail, column=uncalled[0])
    return attach_remedies(error, {"ignore": uncalled}, {"keep": uncalled})


def _select_samples(table: Table, options: SurveyOptions) -> Bools:
    """Validate the form and the header, apply `where`, and return which samples are not in `ignore`."""
    header = table.header
    for name in ("layout", "observation_column", "feature_column", "value_column", "group_column"):
        if getattr(options, name) not in (None, (), [], IN_COLUMNS):
            error = InvalidInputError(f"/{name}", f"This is a VCF, whose samples are the observations. Remove {name}.")
            raise attach_remedies(error, {name: None})
    reject_unused_fields(replace(options, layout=IN_COLUMNS))
    indices = np.arange(FIRST_SAMPLE, len(header.names))
    is_sample = ~np.isin(indices, [header.find_column(name, "ignore") for name in options.ignore])
    if not is_sample.any():
        detail = "The VCF has no sample. Send its genotypes, or the allele counts as layout=spectrum."
        raise TableParseError("/file", detail, header.row_number)
    row_numbers = np.full(indices.size, header.row_number)
    names = Column("sample", header.cells[FIRST_SAMPLE:], row_numbers, indices, header, table.number_parser)
    is_invalid = names.encode_labels(missing=())[0] != np.arange(indices.size)
    if is_invalid.any():
        raise names.make_error(int(is_invalid.argmax()), "the sample's name is blank or repeated. Give each its own.")
    table.add_conditions(options.where)
    if any(condition.column_index >= FIRST_SAMPLE for condition in table.conditions):
        raise InvalidInputError("/where", "In a VCF, where selects sites. To omit a sample, name it in ignore.")
    return is_sample


def _format_labels(sites: Sites, site_indices: Ints, alleles: Cells) -> list[str]:
    """Return "CHROM:POS:REF>ALT" for each allele. A symbolic allele adds its END, and a long label ends in a hash."""
    site_labels = pc.binary_join_element_wise(*map(sites.get_fields, (CHROM, POS, REF)), ":")
    cells = pc.binary_join_element_wise(site_labels.take(site_indices), alleles, ">")
    labels = to_list(cells)
    symbolic = np.flatnonzero(to_numpy(pc.starts_with(alleles, "<")))
    if symbolic.size:
        for index, info in zip(symbolic, to_list(sites.get_fields(INFO).take(site_indices[symbolic])), strict=True):
            if end := _END_POSITION.search(info):
                labels[index] += f":{end[1]}"
    return [label if len(label) <= _MAX_LABEL_LENGTH else _shorten_label(label) for label in labels]


def _shorten_label(label: str) -> str:
    return f"{label[:60]}…{hashlib.blake2b(label.encode(), digest_size=8).hexdigest()}"


def _merge_duplicates(labels: list[str], carriers: Array, totals: Floats) -> tuple[list[str], Array, Floats]:
    """Merge records of one allele. A sample carries it if any record says so."""
    codes, unique_labels = factorize_cells(make_cells(labels))
    if len(unique_labels) == len(labels):
        return labels, carriers, totals
    order = np.argsort(codes, kind="stable")
    starts = np.flatnonzero(np.diff(codes[order], prepend=-1))
    carriers = np.bitwise_or.reduceat(carriers[order], starts)
    totals = np.maximum(np.maximum.reduceat(totals[order], starts), np.bitwise_count(carriers).sum(axis=1))
    return to_list(unique_labels), carriers, totals
