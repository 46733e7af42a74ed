"""Patterns of headings and cells. Each is valid in RE2 and `re`, and must match a whole text in any letter case."""


def _join_alternatives(words: str) -> str:
    """Join whitespace-separated patterns into one. An underscore stands for any separator of two words, or none."""
    return "(?:" + "|".join(words.split()).replace("_", "[ _.-]*") + ")"


_IDENTIFIER_SUFFIX = _join_alternatives("_id _name _code _no\\.? _nr\\.? _number _num") + "?"
# As in "Depth (m)", "depth_m", "Temp. °C" and R's "Depth..m.".
_UNIT_SUFFIX = r"(?:[ _.]*[(\[].*|[ _.]+(?:[ckm]?m|m2|m²|ha|masl|ft|°?[cfnew]|deg\w*|dd|pct|%|psu|ppt|wgs84)\.?)?"

# Headings of columns of names.
OBSERVATION = (
    "#?"
    + _join_alternatives("""sites? plots? subplots? quadrats? stations? samples? observations? relev[eé]s? transects?
    traps? events? surveys? visits? checklists? patients? subjects? locality location""")
    + _IDENTIFIER_SUFFIX
)
FEATURE = (
    "#?"
    + _join_alternatives("""species taxon taxa genes? otus? asvs? variants? features? scientific common latin sp spp
    art esp[eè]ce especie soort""")
    + _IDENTIFIER_SUFFIX
)
NAME_HEADING = (
    f"{OBSERVATION}|{FEATURE}|#|n[or]\\.|"
    f"#?(?:id|names?|code|index|table|row[ _.]?names?|unnamed: 0|\\.\\.\\.1){_IDENTIFIER_SUFFIX}"
)

# Annotations.
NOTE = r"[#*†`].*|(notes?|source|legend|key|remarks?|comments?|n\.?b\.?)(:.*)?|.*(: | = |https?://).*"
REMARKS = _join_alternatives("""(?:field_)?(?:remarks?|notes?|comments?) description observers? recorders? authors?
    collectors? surveyors? checked bemerkung(?:en)? remarques? observaciones opmerkingen taxonomy lineage""")
LAYER = _join_alternatives("layers? stratum strata schicht")
RANK = _join_alternatives("(?:sub|super|infra)?(?:root|domain|kingdom|phylum|class|order|family|genus|species)")

# Variables of an observation: names that no feature has, and names that could also be a feature's code.
VARIABLE = (
    "(?:"
    + _join_alternatives("""(?:decimal_)?l(?:at|ong)itude easting northing utm_[xyen]? [xy]_coord\\w* coord_[xy]
    elevation altitude (?:water_|bottom_|soil_|air_|mean_|max_|min_)?(?:depth|temperature) salinity conductivity
    precipitation rainfall slope aspect inclination exposition moisture humidity turbidity (?:soil|water)_ph
    (?:sampling_|event_)?date year month season replicate treatment habitat (?:plot|relev[eé]|sample)_(?:size|area)
    (?:table|field)_number cover_(?:of_)?(?:total|\\w+_layer|bare_rock|open_water|litter)
    (?:tree|shrub|herb|moss)_(?:layer_)?cover""")
    + f"|{OBSERVATION}){_UNIT_SUFFIX}"
)
POSSIBLE_VARIABLE = (
    _join_alternatives("""x y z lat lon long lng alt elev temp sal ph area time day week hour block rep group zone age
    distance effort id no nr oxygen cover flow cond p k ca mg al fe mn zn no3 nh4 po4 clay silt sand""")
    + _UNIT_SUFFIX
)
_QUANTITY = _join_alternatives("""cover depth height moisture temperature distance area date altitude elevation slope
    aspect ph precip(?:itation)? abundance_scale bare_(?:ground|soil|rock) soil_type""")
# Phrases such as "Canopy cover" and "Nitrate (mg/l)".
MEASUREMENT = (
    rf".*[ _.]{_QUANTITY}(?:[ _.].*)?|{_QUANTITY}[ _.].*|.*%\)?|%.*"
    r"|.*[(\[](?:[ckm]?m[2²]?|ha|°c?|deg\w*|[mµu]?[gs]/\w+|pp[mt]|y/n)[)\]]"
)
# Numbers that describe a feature, where the other columns are observations.
ATTRIBUTE = (
    _join_alternatives("""(?:ncbi_)?tax(?:on|onomy)?_id aphia_id entrez\\w* (?:gene_|seq\\w*_)?length confidence chr
    chromosome""")
    + f"|{LAYER}|{FEATURE}"
)
POSSIBLE_ATTRIBUTE = _join_alternatives(
    "id no nr code start end position size rank level identity evalue weight mass height"
)

# Summaries of the other rows or columns.
PLAIN_TOTAL = (
    _join_alternatives("(?:grand_|sub_)?total[esi]?(?:_général|_general|_result)? totaal summe gesamt\\w*") + ":?"
)
TOTAL = r"(?:.*[ _.(-])?(?:grand|sub|row|col|column)?(?:total[esi]?|totaal|totaux|gesamt\w*)(?:[ _.:()-].*)?"
SUMMARY = (
    f"{TOTAL}|"
    + _join_alternatives("""(?:row_|col_|column_)?(?:sums?|means?) summ[ae] somme suma average mittelwert moyenne
    median (?:relative_|rel_|%_)?(?:frequency|abundance|constancy) stetigkeit occurrences incidence prevalence
    occupancy (?:species_|taxon_)?richness artenzahl shannon\\w* simpson\\w* evenness diversity
    (?:n|no|nr|num|number|#)_(?:of_)?(?:species|spp|taxa|otus|individuals|reads|plots|sites|samples|relev[eé]s)""")
    + f":?{_UNIT_SUFFIX}"
)
POSSIBLE_SUMMARY = (
    _join_alternatives("n s h tot all count counts freq avg max min maximum minimum sd se stdev species % percent")
    + r"\.?"
)
# The first entry of a list of incidence frequencies.
SAMPLING_UNITS = _join_alternatives("""t nt n sample_size
    (?:(?:n|no|num|number|total)_(?:of_)?)?(?:sampling_|sample_)?(?:units?|plots|samples|sites|quadrats|traps)""")

# Headings of the columns of a long table that can mark a row as an absence.
STATUS = _join_alternatives("(?:occurrence_)?status")
PRESENCE = _join_alternatives(
    "presen(?:t|ce) pres presence[/_]?_absence pres_abs p/?a occurrence occ detect(?:ed|ion) (?:species_)?observed"
)
# Of the amounts, those that can only be how much of the feature a record has.
PLAIN_COUNT = _join_alternatives("""(?:individual_|observation_|read_|stem_)?counts? abundance abund quantity qty reads
    individuals n freq anzahl (?:n|no|num|number)_(?:of_)?(?:ind\\w*|stems|reads)""")
COUNT = (
    _join_alternatives("individual observation organism total species percent pct % rel relative read stem")
    + "?[ _.]*"
    + _join_alternatives("""counts? abundance abund cover density biomass quantity qty reads individuals amount value
    freq frequency n no\\. num number anzahl (?:n|no|num|number)_(?:of_)?(?:ind\\w*|stems|reads)""")
    + _UNIT_SUFFIX
)

# Cells.
ABSENT_STATUS = _join_alternatives("absent absence not_(?:detected|found|present|seen)")
PRESENT_STATUS = _join_alternatives("present presence detected")
ABSENT_PUNCTUATION = _join_alternatives("\\. - – — ·")
ABSENT = f"{ABSENT_STATUS}|{ABSENT_PUNCTUATION}|false|no|n\\.?d\\.?"
YES = "true|yes"
_PRESENCE_MARKS = _join_alternatives("""\\+{1,3} r x × ✓ ✔ \\* p 1[ab] 2[abm] \\d[+-] r\\.\\d \\([+r1-5]\\)
    [<>~≥≤]\\s?[\\d.,]+%? dominant abundant frequent common occasional rare""")
PRESENT = f"{PRESENT_STATUS}|{_PRESENCE_MARKS}"
# Written where a feature's name would be, to say that there is none. HTSeq's begin with two underscores.
PLACEHOLDER = _join_alternatives("""none nil nothing empty null n/a <na> \\?+ -+ \\. -9{2,} unk(?:nown)? unid\\.?
    indet\\.? ambiguous (?:un|not_|non_)(?:assigned|classified|identified|determined|mapped|matched|annotated)
    no_(?:hits?|match|blast_hit|catch|captures?|species|id|data|call|feature) no\\s[a-z]+ cannot_be_assigned.*
    \\x5f\\x5f[a-z]\\w+
    (?:unknown|unidentified|unassigned|unclassified)_(?:sp\\.?|species|taxon|reads)""")
