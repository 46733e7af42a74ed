"""The route that reads an uploaded table into counts by feature."""

from fastapi import APIRouter

from app.core.cost import Cost
from app.readers.counts import read_counts
from app.schemas.species.tally import TallyForm, TallyResponse
from app.serving.jobs import Job, RequestContext, make_document_job
from app.serving.operations import operation
from app.serving.uploads import Upload, estimate_reading_memory

router = APIRouter(tags=["Data"])


TALLY_UPLOAD = Upload(TallyForm, read_counts)


@operation(router, "/v1/tally", TallyResponse, form_only=True)
def tally(request: TallyForm, call: RequestContext) -> Job:
    """Count the features in a table.

    Counts the observations in which each feature is present. The response is a valid body for `fit` and `forecast`.
    """
    cost = Cost(memory=estimate_reading_memory(request, call.settings))
    return make_document_job(call, lambda: {"data": read_counts(request, call.settings.max_decompressed_bytes)}, cost)
