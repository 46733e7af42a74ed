"""Jobs: responses that have passed every check, and are computed only when their chunks are read."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from app import __version__
from app.core.cost import Cost
from app.encoders.arrow_draws import make_arrow_encoder
from app.encoders.arrow_lists import make_arrow_lists_encoder
from app.encoders.csv_draws import make_csv_encoder
from app.encoders.draw_encoder import DrawEncoder
from app.encoders.events import encode_event
from app.encoders.json_document import dumps, encode_json, require_finite
from app.encoders.json_draws import estimate_json_memory, make_json_encoder
from app.encoders.tables import Columns, encode_arrow_table, encode_csv_table
from app.engine.processes.sampling.blocks import Chunk
from app.serving.admission import UNRESERVED_MEMORY_BYTES
from app.serving.negotiation import MEDIA_TYPES, TABLE_FORMATS
from app.serving.prefetching import PrefetchingRunner, compute_prefetch_depth
from app.serving.warnings_header import format_warnings_header
from app.settings import Settings

_ZERO_COST = Cost()

# The JSON document of a response. Its lists may be NumPy arrays.
type Document = Mapping[str, Any]
# Selects from a request and the document of its response the columns that Arrow and CSV carry.
type TableBuilder = Callable[[Any, Document], Columns]


@dataclass(frozen=True)
class RequestContext:
    """What a route receives besides its validated request.

    Attributes:
        settings: The limits that apply.
        format: The negotiated format, a key of `MEDIA_TYPES`.
        build_table: The builder of the table that `?table=` selects.
        request: The validated request, for `build_table`.
        upload: For an upload, the fields that the response gains: `source`, and `data` if it was requested.
        can_defer: Whether planning can be restarted after memory has been reserved for it.
    """

    settings: Settings
    format: str
    build_table: TableBuilder | None = None
    request: object = None
    upload: Mapping[str, Any] | None = None
    can_defer: bool = False

    @property
    def work_limit(self) -> float:
        """The limit on this request's work. Defaults derive from `settings.max_request_work`, in every format."""
        return self.settings.stream_work_limit if self.format == "events" else self.settings.max_request_work

    def require_planning_memory(self, byte_count: float) -> None:
        """Declare the memory of the next step of planning, which is deferred if that needs a reservation."""
        if byte_count > UNRESERVED_MEMORY_BYTES and self.can_defer:
            raise PlanningDeferredError(byte_count)


class PlanningDeferredError(Exception):
    """Planning must restart once `byte_count` bytes are reserved for it."""

    def __init__(self, byte_count: float) -> None:
        super().__init__(byte_count)
        self.byte_count = byte_count


@dataclass(frozen=True)
class Job:
    """A response that is computed lazily.

    Attributes:
        chunks: The buffers of the body. Iterating over them does the work.
        cost: Upper estimates of that work and its memory.
        headers: The response headers, which are complete once the first chunk has been read.
        is_streamed: If false, the job is buffered: all its work precedes its first chunk.
        is_prefetching: Returns whether helper threads are computing chunks now.
    """

    chunks: Iterator[Any]
    cost: Cost
    headers: Mapping[str, str]
    is_streamed: bool = False
    is_prefetching: Callable[[], bool] = lambda: False


@dataclass(frozen=True)
class Stage:
    """Work that must precede the planning of a job, such as reading an upload, and its peak memory in bytes."""

    run: Callable[[], Job]
    memory: float


def make_document_job(
    context: RequestContext, compute: Callable[[], Document], cost: Cost = _ZERO_COST, seed: int | None = None
) -> Job:
    """Return the buffered job that computes a document, and encodes it or one of its tables."""
    headers = build_headers(context.format, seed)

    def iterate_body() -> Iterator[Any]:
        document = compute()
        require_finite(document)
        upload_fields = context.upload or {}
        if context.build_table is None or context.format not in TABLE_FORMATS:
            json_chunks = encode_json({**document, **upload_fields})
            yield from encode_event("result", json_chunks) if context.format == "events" else json_chunks
            return
        columns = context.build_table(context.request, document)
        warnings = [*upload_fields.get("source", {}).get("warnings", ()), *(document.get("warnings") or ())]
        if warnings:
            headers["levy-warnings"] = format_warnings_header(warnings)
        yield from encode_csv_table(columns) if context.format == "csv" else encode_arrow_table(columns, warnings)

    return Job(iterate_body(), cost, headers)


def make_draws_job(
    context: RequestContext,
    tasks: Iterator[Callable[[], Chunk]],
    cost: Cost,
    draw_count: int,
    seed: int,
    labels: Sequence[str] | None,
    diagnostics: Mapping[str, object] | None = None,
) -> Job:
    """Return the streamed job that runs a sampler's tasks in order, and encodes their chunks.

    Args:
        tasks: Each returns the next chunk of draws.
        cost: The cost of sampling. Its `memory` is that of one task.
        labels: The labels of the fixed atoms.
        diagnostics: The truncation's diagnostics.
    """
    metadata: dict[str, object] = {"seed": seed, "version": __version__}
    headers = build_headers(context.format, seed)
    if diagnostics:
        require_finite(diagnostics)
        metadata["diagnostics"] = diagnostics
        headers["levy-diagnostics"] = dumps(diagnostics).decode()
    if labels:
        metadata["labels"] = labels

    chunk_memory = cost.memory
    if context.format in TABLE_FORMATS:
        # Sampling takes at least 64 bytes a row, and a table adds a label of up to 4 bytes a character.
        chunk_memory *= 1 + max(map(len, labels or [""])) / 16
    runner = PrefetchingRunner(compute_prefetch_depth(cost._replace(memory=chunk_memory), draw_count, context.settings))

    def iterate_body() -> Iterator[Any]:
        encoder = _make_draw_encoder(context.format, metadata, labels)
        with closing(runner.iterate_batches(tasks, encoder.encode_chunk)) as batches:
            yield from encoder.serialize(batches)

    memory = cost.memory + _estimate_encoding_memory(context.format, cost, draw_count, labels)
    return Job(
        iterate_body(),
        cost._replace(memory=memory),
        headers,
        is_streamed=True,
        is_prefetching=lambda: runner.is_prefetching,
    )


def build_headers(format_name: str, seed: int | None = None) -> dict[str, str]:
    """Return the headers that every successful response in a format has."""
    media_type = MEDIA_TYPES[format_name]
    if media_type.startswith("text/"):
        media_type += "; charset=utf-8"
    headers = {"content-type": media_type, "vary": "Accept", "levy-version": __version__}
    if seed is not None:
        headers["levy-seed"] = str(seed)
    return headers


def _make_draw_encoder(format_name: str, metadata: Mapping[str, object], labels: Sequence[str] | None) -> DrawEncoder:
    match format_name:
        case "json":
            return make_json_encoder(metadata)
        case "arrow_lists":
            return make_arrow_lists_encoder(metadata)
        case "arrow":
            return make_arrow_encoder(labels)
        case _:
            return make_csv_encoder(labels)


def _estimate_encoding_memory(format_name: str, cost: Cost, draw_count: int, labels: Sequence[str] | None) -> float:
    label_bytes = 3 * sum(map(len, labels or ()))
    if format_name == "json":
        return label_bytes + estimate_json_memory(draw_count, cost.value_count)
    if format_name in TABLE_FORMATS:
        # A table adds columns to a chunk, and its last rows are still referenced while the next chunk is sampled.
        return label_bytes + min(cost.memory / 2, 24 * cost.value_count)
    return label_bytes
