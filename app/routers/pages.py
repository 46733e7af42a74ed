"""The explorer and the API page. Their links are relative, so they work under any root path, with no internet."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path

from fastapi import APIRouter, HTTPException, Request
from fastapi.openapi.docs import get_swagger_ui_html
from starlette.convertors import StringConvertor, register_url_convertor
from starlette.responses import FileResponse, JSONResponse, RedirectResponse, Response

router = APIRouter(include_in_schema=False)

_EXPLORER_DIRECTORY = Path(__file__).parent.parent / "explorer"
# Assets that installed packages provide: the directory in each package, and the file names.
_PACKAGE_ASSETS = {
    "plotly": ("package_data", ["plotly.min.js"]),
    "fastapi_swagger": ("resources", ["swagger-ui-bundle.js", "swagger-ui.css"]),
}
# The explorer displays users' labels, so it may run no script but its own. Plotly needs inline styles.
_CONTENT_SECURITY_POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; frame-ancestors 'self'"
)
# The default comes from the system. The Windows registry may call a script plain text, which a browser does not run.
_MEDIA_TYPES = {".css": "text/css", ".html": "text/html", ".js": "text/javascript", ".svg": "image/svg+xml"}
_REVALIDATE_HEADERS = {"Cache-Control": "no-cache"}


class _EmptyConvertor(StringConvertor):
    """Matches the empty path, which FastAPI does not accept as the path of a route."""

    regex = ""


register_url_convertor("empty", _EmptyConvertor())


@cache
def _find_assets() -> dict[str, Path]:
    assets = {
        path.relative_to(_EXPLORER_DIRECTORY).as_posix(): path
        for path in _EXPLORER_DIRECTORY.rglob("*")
        if path.is_file()
    }
    for package, (directory, names) in _PACKAGE_ASSETS.items():
        # The package is located without being imported.
        spec = find_spec(package)
        assets |= {name: Path(str(spec and spec.origin)).parent / directory / name for name in names}
    return assets


@router.get("/")
async def get_explorer() -> Response:
    return FileResponse(
        _EXPLORER_DIRECTORY / "index.html",
        media_type=_MEDIA_TYPES[".html"],
        headers={"Content-Security-Policy": _CONTENT_SECURITY_POLICY} | _REVALIDATE_HEADERS,
    )


@router.get("{rest:empty}")
async def redirect_root_path(request: Request) -> Response:
    """Redirect /prefix to /prefix/, or the explorer's relative links would resolve outside the prefix."""
    return RedirectResponse(f"./{request.scope['root_path'].rpartition('/')[2]}/")


# Not async, as FastAPI's own is: generating the document would block the event loop.
@router.get("/openapi.json")
def get_openapi_document(request: Request) -> Response:
    root_path = request.scope["root_path"].rstrip("/")
    return JSONResponse(request.app.openapi() | ({"servers": [{"url": root_path}]} if root_path else {}))


@router.get("/docs")
async def get_api_page() -> Response:
    return get_swagger_ui_html(
        openapi_url="openapi.json",
        title="levy-api",
        swagger_js_url="assets/swagger-ui-bundle.js",
        swagger_css_url="assets/swagger-ui.css",
        swagger_favicon_url="assets/icon.svg",
        # Highlighting freezes the page on a large response, and the validator is on the internet.
        swagger_ui_parameters={"syntaxHighlight": False, "validatorUrl": None, "defaultModelsExpandDepth": 0},
    )


@router.get("/docs/")
async def redirect_api_page() -> Response:
    return RedirectResponse("../docs")


@router.get("/assets/{name:path}")
async def get_asset(name: str) -> Response:
    if name not in _find_assets():
        raise HTTPException(404)
    path = _find_assets()[name]
    is_explorer_asset = path.is_relative_to(_EXPLORER_DIRECTORY)
    headers = _REVALIDATE_HEADERS if is_explorer_asset else {"Cache-Control": "max-age=3600"}
    return FileResponse(path, headers=headers, media_type=_MEDIA_TYPES.get(path.suffix))
