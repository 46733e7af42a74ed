"""A remedy becomes a button only if the page has a setting for each form field that it names."""

import pytest

from app.schemas.degradation.form import WearForm
from app.schemas.factorization.form import FactorizationForm
from app.schemas.occurrence.form import OccurrenceForm
from app.schemas.species.diversity import DiversityForm
from app.schemas.species.tally import TallyForm
from app.schemas.survival.form import SurvivalForm

LIST_SETTINGS_SCRIPT = """async (name) => {
  const { getView } = await import("./assets/views/index.js");
  return getView(name).groups.flatMap((group) => group.fields.map((field) => field.name));
}"""


@pytest.mark.parametrize(
    ("view", "form"),
    [
        ("forecast", TallyForm),
        ("diversity", DiversityForm),
        ("factors", FactorizationForm),
        ("occurrence", OccurrenceForm),
        ("survival", SurvivalForm),
        ("wear", WearForm),
    ],
)
def test_view_has_a_setting_for_each_form_field(explorer, view, form):
    settings = explorer.open(view).page.evaluate(LIST_SETTINGS_SCRIPT, view)
    assert form.model_fields.keys() - {"file", *settings} == set()
