import numpy as np
import pytest

from app.core.errors import InvalidInputError
from app.engine.data.design_matrix import Factor
from app.engine.data.lifetimes import Lifetimes


def make_lifetimes(time=(1, 2, 3, 4), event=(0, 1, 0, 1), entry=(0, 0, 0, 0), count=(1, 1, 1, 1), **fields):
    fields.setdefault("group", Factor(np.zeros(4, int), ["all"]))
    return Lifetimes(*map(np.array, (time, event, entry, count)), **fields)


def make_subjects(*codes):
    return Factor(np.array(codes), ["a", "b", "c"])


def test_integer_events_are_indicators_and_not_indices():
    (cohort,) = make_lifetimes().cohorts
    assert cohort.compute_product_limit(np.arange(1.0, 5))[0] == pytest.approx([1, 2 / 3, 2 / 3, 0])


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
def test_times_equal_but_for_rounding_are_tied(unit):
    (cohort,) = make_lifetimes(time=np.array([0.3, 0.1 + 0.2, 0.3001, 4]) * unit).cohorts
    assert cohort.compute_product_limit(np.array([unit]))[0] == pytest.approx([3 / 4])


def test_a_time_equal_to_a_requested_time_but_for_rounding_is_reached_by_it():
    (cohort,) = make_lifetimes(time=[0.1, 0.1 + 0.2, 3, 4], anchor_times=[0.3]).cohorts
    assert cohort.compute_product_limit(np.array([0.3]))[0] == pytest.approx([2 / 3])


def test_intervals_that_meet_but_for_rounding_are_one_subject():
    subject = make_subjects(0, 0, 1, 2)
    (cohort,) = make_lifetimes(time=[0.1 + 0.2, 2, 3, 4], entry=[0, 0.3, 0, 0], subject=subject).cohorts
    assert cohort.subject_count == 3


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"event": [0, 2, 0, 1]}, "event/1"),
        ({"event": [0, 1]}, "event"),
        ({"time": [1, 2, np.nan, 4]}, "time/2"),
        ({"time": [-1, 2, 3, 4]}, "time/0"),
        ({"entry": [0, 0, 0, np.nan]}, "entry/3"),
        ({"count": [1, -1, 1, 1]}, "count/1"),
        ({"count": [0, 0, 0, 0]}, "count"),
        ({"group": Factor(np.array([0, 1, 0, 0]), ["all"])}, "group/1"),
        ({"cause": Factor(np.array([-1, 0, -1, -1]), ["x"])}, "cause/3"),
        ({"subject": make_subjects(0, 0, 1, 2)}, "subject/1"),
        ({"subject": make_subjects(0, 1, 1, 2), "entry": [0, 0, 2, 0]}, "subject/2"),
        ({"covariates": {"age": np.array([1, np.nan, 2, 3])}}, "covariates"),
    ],
)
def test_invalid_values_are_rejected_by_field_and_index(changes, field):
    with pytest.raises(InvalidInputError) as error:
        make_lifetimes(**changes)
    assert error.value.field == field
