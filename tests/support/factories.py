"""Factories that build engine objects and results from request bodies."""

from typing import NamedTuple

import numpy as np
from pydantic import TypeAdapter

from app.engine.processes.moments import compute_moments
from app.schemas.process.draws import FeaturesRequest, SampleRequest
from app.schemas.process.kinds import AnyProcess
from app.schemas.process.moments import serialize_moments


class RegionMoments(NamedTuple):
    regions: list
    integration_error: float


def build_process(spec):
    return TypeAdapter(AnyProcess).validate_python(spec).build()


def build_sampler(**body):
    request = SampleRequest.model_validate(body)
    return request.build(request.diagnose())


def iterate_sampler_chunks(sampler, draws, seed=1):
    return (task() for task in sampler.iterate_tasks(seed, range(draws)))


def concatenate_chunks(chunks):
    """Concatenate every value and list over the chunks. `counts` and `draw_index` describe the first batch of lists."""
    chunks = list(chunks)
    outputs = {name: np.concatenate([chunk.values[name] for chunk in chunks], axis=-1) for name in chunks[0].values}
    for index, batch in enumerate(chunks[0].lists):
        for name in batch.columns:
            outputs[name] = np.concatenate([chunk.lists[index][name] for chunk in chunks], axis=-1)
    if chunks[0].lists:
        outputs["counts"] = np.concatenate([chunk.lists[0].counts for chunk in chunks])
        outputs["draw_index"] = np.repeat(np.arange(len(outputs["counts"])), outputs["counts"])
    return outputs


def sample_draws(draws, seed=1, **body):
    return concatenate_chunks(iterate_sampler_chunks(build_sampler(**body), draws, seed))


def sample_features(draws, seed=1, **body):
    return concatenate_chunks(iterate_sampler_chunks(FeaturesRequest.model_validate(body).build(), draws, seed))


def compute_region_moments(process, regions, *, pairwise):
    """Return the regions of a moments response, as dictionaries, and its integration error."""
    document = serialize_moments(compute_moments(process, regions, pairwise=pairwise))
    return RegionMoments(list(document["regions"]), document["integration_error"])
