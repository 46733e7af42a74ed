from dataclasses import fields

import orjson
import pytest
from pydantic import ValidationError

from app.readers.survey.options import SurveyOptions
from app.schemas.species.tally import TallyForm, TallyResponse
from tests.support.tables import make_workbook, tally_table

REQUIRED = {"file": b"x", "layout": "long"}


def test_the_form_has_the_fields_of_the_options():
    assert set(TallyForm.model_fields) <= {field.name for field in fields(SurveyOptions)}


def test_values_arrive_as_text():
    form = TallyForm.model_validate(REQUIRED | {"first_column_is_names": "TRUE", "header_row": "3", "ignore": "a"})
    assert (form.first_column_is_names, form.header_row, form.ignore) == (True, 3, ["a"])


def test_empty_fields_are_absent():
    empty = dict.fromkeys(TallyForm.model_fields, "") | {"ignore": [""]}
    assert TallyForm.model_validate(empty | REQUIRED) == TallyForm.model_validate(REQUIRED)


def test_unknown_fields_are_errors():
    with pytest.raises(ValidationError, match="colour"):
        TallyForm.model_validate(REQUIRED | {"colour": ""})


def test_responses_match_their_schema():
    for data in (
        tally_table("Title\nplot,a\nA,1.5\n"),
        tally_table("a,b\n1,1\n1,0\n", "observations_in_columns"),
        tally_table(make_workbook(Data=[["plot", "species"], ["A", "oak"]]), "long"),
    ):
        body = orjson.dumps({"data": data}, option=orjson.OPT_SERIALIZE_NUMPY)
        assert TallyResponse.model_validate_json(body).model_dump(exclude_unset=True) == orjson.loads(body)
