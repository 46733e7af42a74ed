"""`where` drops an observation only if the condition is about observations."""

import pytest

from app.core.errors import LevyError
from app.readers import read_presences
from app.schemas.species.tally import TallyForm
from tests.support.tables import follow_remedies, read_incidences

KEYS = {"observation_column": "plot", "feature_column": "species"}
RECORDS = """plot,species,n,family,forest,stage,heat
A,oak,5,Fagaceae,north,adult,1
A,ash,1,Oleaceae,north,seedling,1
B,ash,2,Oleaceae,north,seedling,2
B,ash,1,Oleaceae,north,seedling,2
C,oak,1,Fagaceae,south,seedling,3
C,ash,4,Oleaceae,south,adult,3
"""
MAF = """Hugo_Symbol\tTumor_Sample_Barcode\tVariant_Classification\tCaller
TP53\ts1\tNonsense\tx
KRAS\ts1\tNonsense\ty
KRAS\ts2\tMissense\ty
TP53\ts3\tSilent\ty
"""


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        (["species=oak"], (3, {"oak": 2})),
        (["family=Fagaceae"], (3, {"oak": 2})),
        (["n>=4"], (3, {"oak": 1, "ash": 1})),
        (["plot!=B"], (2, {"oak": 2, "ash": 2})),
        (["forest=south"], (1, {"oak": 1, "ash": 1})),
        (["heat<3", "family=Fagaceae"], (2, {"oak": 1})),
        (["stage=seedling"], (3, {"ash": 2, "oak": 1})),
    ],
)
def test_the_values_of_the_column_settle_it(where, expected):
    assert read_incidences(RECORDS, **KEYS, where=where) == expected


def test_otherwise_the_sender_is_asked():
    counts = {"oak": 1, "ash": 1}
    results = follow_remedies(RECORDS, "1 of the 3 observations, such as 'B'", **KEYS, where=["stage=adult"])
    assert results == [(3, counts), (2, counts)]


@pytest.mark.parametrize(
    ("where", "keep", "observation_count"),
    [
        (["species=oak"], False, 2),
        (["forest=south"], True, 3),
        (["forest=north", "stage=adult"], True, 2),
        (["plot=A"], True, 1),
    ],
)
def test_the_field_overrides_the_inference(where, keep, observation_count):
    assert read_incidences(RECORDS, **KEYS, where=where, keep_empty_observations=keep)[0] == observation_count


@pytest.mark.parametrize(
    ("where", "counts"), [("Variant_Classification=Nonsense", {"TP53": 1, "KRAS": 1}), ("Caller=x", {"TP53": 1})]
)
def test_a_filtered_maf_keeps_its_patients(where, counts):
    assert read_incidences(MAF, where=where) == (3, counts)
    assert read_incidences("#sequenced_samples: s1 s2 s3 s4\n" + MAF, where=where) == (4, counts)


def test_a_condition_that_nothing_passes_is_still_an_error():
    with pytest.raises(LevyError, match="No row passes"):
        read_incidences(RECORDS, **KEYS, where="species=elm")


def test_an_emptied_observation_keeps_its_covariate():
    presences = read_presences(TallyForm(file=RECORDS.encode(), **KEYS, where="species=oak"), 1 << 20, ["heat"])
    assert (presences.observation_names, presences.covariates.tolist()) == (["A", "B", "C"], [[1], [2], [3]])


@pytest.mark.parametrize("where", ["altitude!=", "altitude>0", "soil=clay"])
def test_conditions_on_the_covariate_file_select_observations(where):
    form = TallyForm(file=b"plot,oak,ash,elm\nA,1,0,0\nB,0,2,0\nC,3,0,1\n", layout="observations_in_rows", where=where)
    presences = read_presences(form, 1 << 20, ["altitude"], b"plot,altitude,soil\nC,30,clay\nB,,sand\nA,10,clay\n")
    assert (presences.observation_names, presences.labels) == (["A", "C"], ["oak", "elm"])
    assert (presences.incidences.tolist(), presences.covariates.tolist()) == ([2, 1], [[10], [30]])
