"""The tables that known tools and standards write, and how to recognise each from its header."""

from dataclasses import dataclass, replace

from app.readers.delimited.table import Table
from app.readers.values.cells import match_pattern
from app.readers.values.decimals import is_number

type Names = tuple[str, ...]

IN_ROWS = "observations_in_rows"
IN_COLUMNS = "observations_in_columns"


@dataclass(frozen=True)
class SourceFormat:
    """A table format. The default instance, whose `name` is empty, stands for a table in no known format.

    Attributes:
        headings: Columns that the header must have.
        heading_pattern: A pattern that some heading must match.
        row_name_pattern: A pattern that some cell of the first column must match.
        column_count: The number of columns, if it is fixed.
        observation_keys: Alternative sets of columns that name an observation. The first that has values is used.
        feature_keys: The same for features.
        namespace_column: A column within whose values the observations' names are unique.
        record_pattern: The headings of columns that describe a record and never a whole observation.
        sample_list_prefix: How a comment that lists all the observations begins.
        metadata_columns: Columns that are not data.
        data_pattern: The headings of the data columns, if there may be others.
        data_suffix: A pattern that is removed from the end of those headings.
        partition_column: A column that separates several tables in one file.
        condition: A column and the value that selects the features, unless `where` names that column.
    """

    name: str = ""
    layout: str = ""
    headings: Names = ()
    heading_pattern: str = ""
    row_name_pattern: str = ""
    column_count: int | None = None
    observation_keys: tuple[Names, ...] = ()
    feature_keys: tuple[Names, ...] = ()
    value_column: str = ""
    namespace_column: str = ""
    record_pattern: str = ""
    sample_list_prefix: str = ""
    metadata_columns: Names = ()
    data_pattern: str = ""
    data_suffix: str = ""
    partition_column: str = ""
    condition: tuple[str, str] | None = None


_EVENT_KEYS = (("eventID",), ("eventDate", "decimalLatitude", "decimalLongitude"), ("eventDate", "locality"))
_TAXON_KEYS = (("species",), ("scientificName",))
_LINEAGE = r"[a-z](_\d+)?__.*|unassigned(;.*)?"
_QIIME_METADATA = ("taxonomy", "Consensus Lineage", "ConsensusLineage", "Taxon", "Confidence", "Sequence")
_METAPHLAN_METADATA = (
    "NCBI_tax_id",
    "clade_taxid",
    "additional_species",
    "coverage",
    "estimated_number_of_reads_from_the_clade",
)
_BRACKEN_HEADINGS = ("name", "taxonomy_id", "taxonomy_lvl")
# A Kraken report has six columns, or eight with minimizer data.
_KRAKEN_COLUMN_COUNTS = (6, 8)
_KRAKEN_RANK_CODE = r"[URDKPCOFGS]\d*|-"


def _define_long(name: str, observation: str, feature: str, value: str = "") -> SourceFormat:
    return SourceFormat(
        name,
        "long",
        (observation, feature),
        observation_keys=((observation,),),
        feature_keys=((feature,),),
        value_column=value,
    )


def _define_darwin_core(name: str, *headings: str) -> SourceFormat:
    return SourceFormat(
        name,
        "long",
        headings,
        observation_keys=_EVENT_KEYS,
        feature_keys=_TAXON_KEYS,
        value_column="individualCount",
        namespace_column="datasetKey",
        record_pattern=r"taxonRank|coordinateUncertainty.*|lifeStage|sex",
    )


def _define_profile(name: str, feature: str, metadata_columns: Names) -> SourceFormat:
    return SourceFormat(name, IN_COLUMNS, (feature,), feature_keys=((feature,),), metadata_columns=metadata_columns)


def _define_abundances(name: str, feature: str, value: str, *other_headings: str) -> SourceFormat:
    headings = (feature, value, *other_headings)
    return SourceFormat(name, "abundances", headings, feature_keys=((feature,),), value_column=value)


DARWIN_CORE = _define_darwin_core("Darwin Core")
# In order of precedence.
SOURCE_FORMATS = (
    replace(
        _define_long("MAF", "Tumor_Sample_Barcode", "Hugo_Symbol"),
        record_pattern=r"variant_.*|chromosome|.*_position|consequence|impact|filter|[tn]_.*|.*vaf.*|dbsnp.*|hgvs.*",
        sample_list_prefix="#sequenced_samples",
    ),
    _define_long("eBird", "Submission ID", "Scientific Name", "Count"),
    _define_long("eBird", "SAMPLING EVENT IDENTIFIER", "SCIENTIFIC NAME", "OBSERVATION COUNT"),
    _define_long("eBird", "checklist_id", "scientific_name", "observation_count"),
    _define_long("eBird", "sampling_event_identifier", "scientific_name", "observation_count"),
    replace(_define_long("Kaiju", "file", "taxon_name", "reads"), headings=("file", "percent", "reads", "taxon_name")),
    *(_define_darwin_core("GBIF", "gbifID", taxon) for (taxon,) in _TAXON_KEYS),
    *(
        _define_darwin_core("Darwin Core", key, taxon)
        for key in ("eventID", "occurrenceID")
        for (taxon,) in _TAXON_KEYS
    ),
    *(
        SourceFormat(
            "mothur",
            IN_ROWS,
            ("label", "Group", size),
            observation_keys=(("Group",),),
            metadata_columns=("label", size),
            partition_column="label",
        )
        for size in ("numOtus", "numASVs", "numPhylos")
    ),
    replace(_define_abundances("mothur", "Representative_Sequence", "total"), column_count=2),
    _define_profile("mothur", "Representative_Sequence", ("total",)),
    SourceFormat(
        "mothur",
        IN_COLUMNS,
        ("taxlevel", "rankID", "taxon", "daughterlevels"),
        feature_keys=(("rankID", "taxon"),),
        metadata_columns=("taxlevel", "daughterlevels", "total"),
        condition=("daughterlevels", "0"),
    ),
    replace(_define_abundances("Bracken", "name", "new_est_reads", *_BRACKEN_HEADINGS), column_count=7),
    replace(
        _define_profile("Bracken", "name", _BRACKEN_HEADINGS[1:]),
        headings=_BRACKEN_HEADINGS,
        heading_pattern=".*_num",
        data_pattern=".*_num",
        data_suffix=r"([._]bracken\w*)?_num",
    ),
    # KrakenUniq's report, and KrakenTools' combination of several reports.
    replace(_define_abundances("Kraken", "taxName", "reads", "taxReads", "rank"), condition=("rank", "species")),
    replace(
        _define_profile("Kraken", "name", ("#perc", "tot_all", "tot_lvl", "taxid")),
        headings=("tot_all", "lvl_type", "name"),
        data_pattern=".*_all",
        data_suffix="_all",
        condition=("lvl_type", "S"),
    ),
    *(
        _define_profile("QIIME", corner, _QIIME_METADATA)
        for corner in ("#OTU ID", "#OTUID", "#OTU_ID", "#ASV ID", "#Feature ID")
    ),
    SourceFormat(
        "QIIME",
        IN_ROWS,
        ("index",),
        heading_pattern=_LINEAGE,
        observation_keys=(("index",),),
        data_pattern=_LINEAGE,
    ),
    *(_define_profile("MetaPhlAn", corner, _METAPHLAN_METADATA) for corner in ("clade_name", "#clade_name")),
    SourceFormat("MetaPhlAn", IN_COLUMNS, row_name_pattern=r"k__\w+\|p__.*", metadata_columns=_METAPHLAN_METADATA),
)


def recognize_format(table: Table) -> SourceFormat | None:
    """Return the first format that fits. A Kraken report has no header, so its columns are then numbered."""
    if _is_kraken_report(table):
        table.drop_header()
        count = len(table.column_names)
        # The second column has the reads of the whole clade, which include those of a species' strains.
        return replace(_define_abundances("Kraken", str(count), "2"), condition=(str(count - 2), "S"))
    header = table.header
    present = header.select_present([name for candidate in SOURCE_FORMATS for name in candidate.headings])
    for candidate in SOURCE_FORMATS:
        if not present.issuperset(candidate.headings):
            continue
        if candidate.column_count not in (None, sum(map(bool, header.names))):
            continue
        if candidate.heading_pattern and not match_pattern(header.cells, candidate.heading_pattern).any():
            continue
        row_names = table.head.get_cells(header.first_column)
        if not candidate.row_name_pattern or match_pattern(row_names, candidate.row_name_pattern).any():
            return candidate
    return None


def _is_kraken_report(table: Table) -> bool:
    """Test for rows of a percentage, read counts, a rank code, a taxon ID and a name, with no header."""
    count = len(table.column_names)
    if count not in _KRAKEN_COLUMN_COUNTS or not len(table.head) or not is_number(table.header.cells[:3]).all():
        return False
    ranks, taxon_ids = (table.head.get_cells(index) for index in (count - 3, count - 2))
    return bool(match_pattern(ranks, _KRAKEN_RANK_CODE).all() and match_pattern(taxon_ids, r"\d+").all())
