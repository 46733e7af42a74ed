"""Routes for random draws and feature matrices."""

from fastapi import APIRouter

from app.engine.processes.masses.untruncated_sampler import UntruncatedSampler
from app.routers.examples import BETA, GAMMA, HALVES, KERNEL_BETA, VARYING
from app.schemas.process.draws import FeaturesRequest, FeaturesResponse, SampleRequest, SampleResponse, resolve_seed
from app.schemas.process.truncation import serialize_diagnostics
from app.serving.costs.draws import check_features, check_sample, check_table
from app.serving.costs.limit_checks import check_observations
from app.serving.jobs import Job, RequestContext, make_draws_job
from app.serving.operations import operation

router = APIRouter(tags=["Draws"])

_TEN_ROUNDS = {"truncation": {"rounds": 10}, "seed": 1}
_COMPLETE = {"method": "complete"}
_SAMPLE_EXAMPLES = {
    "Beta process": {"process": BETA, "truncation": {"tolerance": 0.001}, "seed": 1},
    "Gamma process, largest first": {"process": GAMMA, "truncation": {"method": "ranked", "threshold": 0.05}},
    "The ten largest atoms": {
        "process": BETA | {"discount": 0.8},
        "truncation": {"method": "ranked", "atom_count": 10},
    },
    "Dirichlet process": {"process": {"kind": "gamma", "mass": 0.5}, "include": ["atoms", "normalized_weights"]},
    "Kernel beta process": {"process": KERNEL_BETA} | _TEN_ROUNDS,
    "Masses alone": {"process": BETA, "truncation": _COMPLETE, "draws": 5, "regions": HALVES},
    "Wear paths": {"process": GAMMA, "truncation": _COMPLETE, "draws": 2, "times": [0.25, 0.5, 0.75, 1]},
    "A varying concentration and a fixed atom": {"process": VARYING} | _TEN_ROUNDS,
}
_FEATURES_EXAMPLES = {
    "Indian buffet": {"process": BETA, "observations": 5, "seed": 1},
    "Counts": {"process": GAMMA, "observations": 5, "seed": 1},
    "Kernel beta": {"process": KERNEL_BETA, "seed": 1},
}


@operation(router, "/v1/sample", SampleResponse, _SAMPLE_EXAMPLES, streams_draws=True)
def plan_sample(request: SampleRequest, context: RequestContext) -> Job:
    """Sample a process.

    Returns draws of a truncated process, with the truncation error. Draw i depends only on the seed, the process, the
    truncation and i; with method `complete`, also on `regions` and `times`; with method `rounds`, also on whether
    `normalized_weights` is included.
    """
    check_observations(request.truncation.observations, "/truncation/observations", context.settings)
    diagnostics = request.diagnose()
    sampler = request.build(diagnostics)
    if context.format in ("arrow", "csv"):
        check_table(sampler)
    if isinstance(sampler, UntruncatedSampler):
        context.require_planning_memory(sampler.planning_memory)
    cost = check_sample(sampler, request.truncation.build(), request.draw_indices, context.settings)
    seed = resolve_seed(request.seed)
    tasks = sampler.iterate_tasks(seed, request.draw_indices)
    return make_draws_job(
        context, tasks, cost, request.draws, seed, sampler.process.fixed.label_list, serialize_diagnostics(diagnostics)
    )


@operation(router, "/v1/features", FeaturesResponse, _FEATURES_EXAMPLES, streams_draws=True)
def plan_features(request: FeaturesRequest, context: RequestContext) -> Job:
    """Sample feature matrices.

    Returns sparse observation-by-feature matrices without truncation error: presences for the beta kinds, and counts
    for gamma.
    """
    check_observations(request.observations, "/observations", context.settings)
    sampler = request.build()
    cost = check_features(sampler, request.draw_indices, context.settings)
    seed = resolve_seed(request.seed)
    tasks = sampler.iterate_tasks(seed, request.draw_indices)
    return make_draws_job(context, tasks, cost, request.draws, seed, sampler.process.fixed.label_list)
