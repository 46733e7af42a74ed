"""The words of survival tables, in lower case: in cells, and as the tokens of headings."""

import re

_TOKEN = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+")


def _split(words: str) -> frozenset[str]:
    return frozenset(words.split())


# Cells. The meaning of a yes or a no depends on the heading.
YES, NO = _split("1 true t yes y"), _split("0 false f no n")
EVENT_LABELS = _split("dead died death deceased 1:deceased event failed failure")
CENSORED_LABELS = _split("alive living 0:living censored censor suspended suspension")
UNKNOWN_PATTERN = (
    r"'?-+|[.?]|\[?(unknown|unk|missing|none|not (known|available|applicable|reported|recorded))\]?|n\.?[ad]\.?"
)
SUMMARY_PATTERN = r"((grand )?totals?|sum|summe|mean|average|median):?"

# Headings under which a yes is an event, if every other token is neutral.
EVENT_TOKENS = _split("""event events evt status stat fustat delta dead death deaths died deceased mortality fail failed
    failure failures relapse relapsed recurrence recurred progression progressed churn churned arrest os pfs dfs rfs
    efs dss""")
NEUTRAL_TOKENS = _split("is has had was any of the ind indicator flag observed occurred patient overall yn")
# Headings under which a yes is a censored time.
CENSORING_TOKENS = _split("censored cnsr alive living survived suspended suspension active running working")

COUNT_TOKENS = _split("n count counts freq frequency qty quantity number num anzahl nombre cantidad aantal")
COUNTED_TOKENS = _split("of in state total units subjects patients items cases people persons rows obs")
ENTRY_TOKENS = _split("entry enter entered start tstart begin truncation trunc")
TIME_PATTERN = r"(?i)time|date|days|weeks|months|years"
ENTRY_HEADINGS = _split("t0 t_0 _t0 time0 time_0 from")
SUBJECT_TOKENS = _split("id subject subj subjid usubjid patient patid ptid pid person participant mrn")
# Tokens that name a subject in some tables and a category in others.
UNIT_TOKENS = _split("case unit serial animal individual sample pt")
CLUSTER_TOKENS = _split("site center centre hospital clinic study lot batch family litter pair group arm type model")
COVARIATE_TOKENS = _split("""age sex gender stage grade dose score ecog karno nodes year month day temp temperature
    stress load voltage size height bmi level group arm trt treatment rx type race site center centre lot batch pair""")


def split_heading(heading: str) -> frozenset[str]:
    """Return the words of a heading such as `patientID` or `OS_STATUS`, without its digits."""
    return frozenset(token.lower() for token in _TOKEN.findall(heading))
