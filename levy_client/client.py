"""The client, with one method for each route."""

import warnings
from collections.abc import Mapping
from functools import cached_property
from importlib import import_module
from typing import Any, Self

from levy_client.embedded import EmbeddedService
from levy_client.errors import LevyWarning

# These load NumPy, Arrow and httpx, which can wait until an embedded service has been launched.
lazy from levy_client.arrow_stream import read_arrow_stream
lazy from levy_client.bodies import build_form, encode_json
lazy from levy_client.draws import Draws, FeatureMatrices
lazy from levy_client.factorization import decode_response, encode_request
lazy from levy_client.frames import contains_frame, convert_data_frames, get_columns, is_frame
lazy from levy_client.route_schemas import RouteSchemas
lazy from levy_client.transport import Transport, parse_document

type Document = dict[str, Any]

# A service without event streams responds with JSON.
_ACCEPT_EVENTS = "text/event-stream, application/json;q=0.5"


class Client:
    """A connection to a levy-api service. Threads, forked processes and pickled copies may all use it.

    A method takes its route's fields as keywords, and omits those that are None. A data route takes `data=`, or
    `file=` with the fields that say how to read it. It returns the JSON document, or with `table=NAME` that table of
    the response, as a `pyarrow.Table`.

    Args:
        url: The address of a running service. By default the client starts a private one, which ends with it.
        key: The service's API key.
        timeout: The seconds to wait for the next bytes of a response.
        retries: How many times a 503 is retried.
        progress: Whether a long call shows a progress bar. The default is to show it in a terminal or a notebook.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        key: str | None = None,
        timeout: float | None = 120,
        retries: int = 5,
        progress: bool | None = None,
    ) -> None:
        self._service = None
        if url is None:
            self._service = EmbeddedService()
            # These imports run in parallel with the service's own.
            for module in ("levy_client.transport", "levy_client.draws", "httpcore"):
                import_module(module)
            url, key = self._service.wait_until_ready(), self._service.key
        self._transport = Transport(url, key, timeout, retries, progress, is_embedded=self._service is not None)

    def close(self) -> None:
        """Close this process's connections, and stop the embedded service if this process started it."""
        self._transport.close()
        if self._service:
            self._service.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        """Return the state of a copy that uses the same service, and does not own it."""
        return {"_service": None, "_transport": self._transport}

    def sample(self, **fields: Any) -> Draws:
        """Sample draws of a process."""
        return Draws(self._post("sample", fields, {"format": "arrow_lists"}), int(fields.get("first_draw") or 0))

    def features(self, **fields: Any) -> FeatureMatrices:
        """Sample observation × feature matrices from a process."""
        content = self._post("features", fields, {"format": "arrow_lists"})
        return FeatureMatrices(content, int(fields.get("first_draw") or 0))

    def moments(self, **fields: Any) -> Any:
        """Compute the exact moments of the masses of regions."""
        return self._call_route("moments", fields)

    def distribution(self, **fields: Any) -> Any:
        """Compute the distribution function and the quantiles of the masses of regions."""
        return self._call_route("distribution", fields)

    def characteristic(self, **fields: Any) -> Any:
        """Compute the characteristic function of a region's mass."""
        return self._call_route("characteristic", fields)

    def truncation(self, **fields: Any) -> Any:
        """Choose a truncation level, and compute its error."""
        return self._call_route("truncation", fields)

    def components(self, **fields: Any) -> Any:
        """Compute the contribution of each round of the decomposition."""
        return self._call_route("components", fields)

    def density(self, **fields: Any) -> Any:
        """Compare a truncation's Lévy density with the exact one."""
        return self._call_route("density", fields)

    def tally(self, **fields: Any) -> Any:
        """Read a table into counts by feature."""
        return self._call_data_route("tally", fields)

    def fit(self, **fields: Any) -> Any:
        """Fit a beta process by maximum likelihood."""
        return self._call_data_route("fit", fields)

    def posterior(self, **fields: Any) -> Any:
        """Update a process with data."""
        return self._call_data_route("posterior", fields)

    def forecast(self, **fields: Any) -> Any:
        """Predict the new features in further samples."""
        return self._call_data_route("forecast", fields)

    def diversity(self, groups: Any = None, **fields: Any) -> Any:
        """Compare the Hill numbers of groups at equal coverage or sample size.

        Args:
            groups: A list of `{"name", "data"}`, or a mapping from each name to its data. Data are as for
                `forecast`, or a vector of abundances. A data frame has a column of abundances for each group.
        """
        if is_frame(groups):
            groups = get_columns(groups)
        if isinstance(groups, Mapping):
            groups = [{"name": str(name), "data": data} for name, data in groups.items()]
        if groups is not None:
            groups = [self._convert_group(group) for group in groups]
        return self._call_data_route("diversity", fields | {"groups": groups})

    def occurrence(self, **fields: Any) -> Any:
        """Predict the probability of each feature along covariates."""
        return self._call_data_route("occurrence", fields)

    def survival(self, **fields: Any) -> Any:
        """Estimate survival curves and hazard ratios from censored times."""
        return self._call_data_route("survival", fields)

    def wear(self, **fields: Any) -> Any:
        """Predict remaining useful life from inspection readings."""
        return self._call_data_route("wear", fields)

    def factorization(self, data: Any = None, **fields: Any) -> Any:
        """Find the latent factors of a matrix, and their number.

        Args:
            data: A NumPy array, SciPy sparse matrix or data frame of shape (observations, features), with NaN for a
                missing entry, or the route's `data`. `labels=` and `covariates=` are added to it.
            fields: `loadings` may be a data frame of shape (factors, features), whose columns are matched by label.

        Returns:
            The document, in which `loadings`, `scores`, `fitted`, `noise` and `offsets` are arrays, or are labelled
            by pandas if the input was.
        """
        fields = self._prepare_fields("factorization", fields | {"data": data})
        result = self._call_data_route("factorization", encode_request(fields))
        return result if "table" in fields else decode_response(result, fields)

    def health(self) -> Document:
        """Return the status and the version of the service."""
        return parse_document(self._transport.fetch("GET", "health"))

    def metrics(self) -> str:
        """Return the service's Prometheus metrics."""
        return self._transport.fetch("GET", "metrics").decode()

    def _convert_group(self, group: Any) -> Any:
        data = group.get("data") if isinstance(group, Mapping) else None
        if is_frame(data):
            return {**group, "data": convert_data_frames(data, self._schemas.get_data_types("forecast"))}
        if data is None or isinstance(data, Mapping):
            return group
        return {**group, "data": {"totals": data}}

    def _call_data_route(self, route: str, fields: Mapping[str, Any]) -> Any:
        return self._call_route(route, fields, _ACCEPT_EVENTS)

    def _call_route(self, route: str, fields: Mapping[str, Any], accept: str = "application/json") -> Any:
        fields = dict(fields)
        if (table_name := fields.pop("table", None)) is None:
            return parse_document(self._post(route, fields, accept=accept))
        table, metadata = read_arrow_stream(self._post(route, fields, {"format": "arrow", "table": table_name}))
        for message in metadata.get("warnings", ()):
            warnings.warn(message, LevyWarning, skip_file_prefixes=(__file__.removesuffix(".py"),))
        return table

    def _prepare_fields(self, route: str, fields: Mapping[str, Any]) -> dict[str, Any]:
        """Omit the fields that are None. A frame in `data` becomes the file if any field says how to read one."""
        prepared = {name: value for name, value in fields.items() if value is not None}
        has_only_frame = is_frame(prepared.get("data")) and "file" not in prepared
        if has_only_frame and prepared.keys() & self._schemas.get_form_fields(route).keys():
            prepared["file"] = prepared.pop("data")
        return prepared

    def _post(
        self, route: str, fields: Mapping[str, Any], query: Mapping[str, str] | None = None, accept: str = "*/*"
    ) -> bytes | bytearray:
        fields = self._prepare_fields(route, fields)
        headers = {"accept": accept}
        if "file" in fields and (form_fields := self._schemas.get_form_fields(route)):
            body = build_form(fields, form_fields)
        else:
            if contains_frame(fields.get("data")):
                fields["data"] = convert_data_frames(fields["data"], self._schemas.get_data_types(route))
            body = {"content": encode_json(fields)}
            headers["content-type"] = "application/json"
        return self._transport.fetch("POST", f"v1/{route}", params=query, headers=headers, **body)

    @cached_property
    def _schemas(self) -> RouteSchemas:
        return RouteSchemas(parse_document(self._transport.fetch("GET", "openapi.json")))
