"""For each route that takes a form: one of the example tables, and the fields that read it."""

from pathlib import Path

_EXAMPLES = Path(__file__).parents[2] / "examples"
_PLOTS = (_EXAMPLES / "plots.csv", {"layout": "observations_in_rows"})
UPLOADS = {
    "tally": _PLOTS,
    "fit": _PLOTS,
    "forecast": _PLOTS,
    "posterior": (_PLOTS[0], _PLOTS[1] | {"request": '{"process": {"kind": "beta", "mass": 2}}'}),
    "survival": (_EXAMPLES / "trial.csv", {"time_column": "weeks", "event_column": "relapsed", "group_column": "arm"}),
    "occurrence": (_EXAMPLES / "moor.csv", _PLOTS[1] | {"covariate_column": ["east", "north"]}),
    "factorization": _PLOTS,
    "diversity": (_EXAMPLES / "habitats.csv", {"layout": "abundances"}),
    "wear": (_EXAMPLES / "brake_pads.csv", {"request": '{"limit": 3}'}),
}
