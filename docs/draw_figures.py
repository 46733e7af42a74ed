"""Draws each guide's picture from the response to its first curl example: python -m docs.draw_figures [GUIDE ...]"""

import argparse
import json
import os
import shutil
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from playwright.sync_api import sync_playwright
from plotly.colors import hex_to_rgb
from plotly.offline import get_plotlyjs
from plotly.subplots import make_subplots

from docs.curl_blocks import ROOT, find_curl_blocks
from tests.support.server import run_server

type Document = dict[str, Any]

WIDTH, HEIGHT = 860, 360
# These colors of Okabe and Ito's palette are distinguishable with color blindness.
COLORS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"]
BLUE, RED = COLORS[:2]
GRAY = "#667085"
_AXIS_STYLE = {
    "gridcolor": "#eaecf0",
    "linecolor": "#98a2b3",
    "showline": True,
    "zeroline": False,
    "ticks": "outside",
    "tickcolor": "#98a2b3",
    "title": {"font_size": 13, "standoff": 10},
    "automargin": True,
}
TEMPLATE = go.layout.Template(
    layout={
        "font": {"family": "Helvetica, Arial, sans-serif", "size": 13, "color": "#1d2939"},
        "colorway": COLORS,
        "margin": {"l": 70, "r": 24, "t": 48, "b": 56},
        "legend": {"orientation": "h", "x": 0, "y": 1.03, "yanchor": "bottom", "traceorder": "normal"},
        "xaxis": _AXIS_STYLE,
        "yaxis": _AXIS_STYLE,
    }
)


def make_figure(x_title: str, y_title: str) -> go.Figure:
    """Return an empty figure with one panel."""
    return go.Figure(layout={"xaxis_title": x_title, "yaxis_title": y_title})


def make_panels(titles: Sequence[str], **options: Any) -> go.Figure:
    """Return an empty figure with a row of panels. `options` are those of `make_subplots`."""
    return make_subplots(cols=len(titles), subplot_titles=titles, **options).update_annotations(font_size=13, yshift=6)


def make_band(x: Sequence[float], bounds: Document, color: str, shape: str = "linear") -> list[go.Scatter]:
    """Return two traces that shade the area between `bounds["low"]` and `bounds["high"]`."""
    style = {"x": x, "mode": "lines", "line": {"width": 0, "shape": shape}, "showlegend": False}
    fill_color = f"rgba{(*hex_to_rgb(color), 0.16)}"
    return [
        go.Scatter(y=bounds["low"], **style),
        go.Scatter(y=bounds["high"], fill="tonexty", fillcolor=fill_color, **style),
    ]


def make_line(x: Sequence[float], y: Sequence[float], name: str | None = None, **line: Any) -> go.Scatter:
    """Return a curve, which is in the legend if it has a `name`."""
    return go.Scatter(x=x, y=y, mode="lines", line=line, name=name, showlegend=name is not None)


def make_markers(x: Sequence[float], y: Sequence[float], name: str | None = None, **marker: Any) -> go.Scatter:
    """Return points, which are in the legend if they have a `name`."""
    return go.Scatter(x=x, y=y, mode="markers", marker=marker, name=name, showlegend=name is not None, cliponaxis=False)


def plot_draws(request: Document, response: Document) -> go.Figure:
    """Plot each atom as a stem, with one panel for each draw."""
    draws = response["draws"]
    titles = [f"Draw {index + 1}: total mass {draw['total_mass']:.2f}" for index, draw in enumerate(draws)]
    figure = make_panels(titles, shared_yaxes=True, horizontal_spacing=0.05)
    for column, draw in enumerate(draws, 1):
        stems = {"symmetric": False, "array": np.zeros(len(draw["weights"])), "arrayminus": draw["weights"]}
        atoms = make_markers(draw["atoms"], draw["weights"], color=BLUE, size=5)
        figure.add_trace(atoms.update(error_y=stems | {"width": 0, "thickness": 1.5, "color": BLUE}), 1, column)
    figure.update_xaxes(title="Location", range=[0, 1]).update_yaxes(range=[0, 1])
    return figure.update_layout(yaxis_title="Weight (probability of the feature)")


def plot_masses(request: Document, response: Document) -> go.Figure:
    """Plot the exceedance probability, and mark the quantiles."""
    (region,), probabilities = response["regions"], np.array(request["probabilities"])
    figure = make_figure("Mass x", "P(total mass > x)")
    curve = make_line(request["at"], region["exceedance"], "Exceedance probability", color=BLUE, shape="spline")
    figure.add_trace(curve.update(mode="lines+markers"))
    quantiles = make_markers(region["quantiles"], 1 - probabilities, "Quantiles", color=RED, size=11, symbol="diamond")
    labels = [f"  {100 * p:g}%: {x:.3g}" for p, x in zip(probabilities, region["quantiles"], strict=True)]
    figure.add_trace(quantiles.update(mode="markers+text", text=labels, textposition="top right"))
    return figure.update_yaxes(range=[-0.02, 1.08])


def plot_kernel(request: Document, response: Document) -> go.Figure:
    """Plot π exp(−ψd²) for the atoms with the largest weights, and the response's values at the covariates."""
    (draw,), covariates, grid = response["draws"], request["process"]["covariates"], np.linspace(0, 1, 201)
    figure = make_figure("Covariate value x", "Probability of the feature")
    for index, color in zip(np.argsort(draw["weights"])[::-1], COLORS, strict=False):
        kernel = np.exp(-draw["decays"][index] * (grid - draw["centers"][index]) ** 2)
        figure.add_trace(make_line(grid, draw["weights"][index] * kernel, color=color))
        figure.add_trace(make_markers(covariates, [row[index] for row in draw["local_weights"]], color=color, size=7))
    for value in covariates:
        figure.add_vline(value, line={"color": GRAY, "dash": "dot", "width": 1})
        figure.add_annotation(x=value, y=1, yref="paper", yanchor="bottom", text=f"{value:g}", showarrow=False)
    return figure.update_xaxes(range=[0, 1]).update_yaxes(range=[0, 1])


def plot_priors(request: Document, response: Document) -> go.Figure:
    """Plot both Lévy densities with respect to the logarithm of the weight."""
    weights, atom_count = np.array(request["weights"]), request["truncation"]["atom_count"]
    figure = make_figure("Weight", "Expected atoms per unit of log weight")
    for name, field in [("Beta process", "exact"), (f"Approximation with {atom_count} atoms", "approximate")]:
        figure.add_trace(make_line(weights, weights * response[field], name).update(mode="lines+markers"))
    return figure.update_xaxes(type="log", dtick=1, exponentformat="power").update_yaxes(rangemode="tozero")


def plot_forecasting(request: None, response: Document) -> go.Figure:
    """Plot the rarefaction curve, and the forecast that continues it."""
    size, seen = response["sample_size"], response["seen"]
    rarefaction, steps = pd.DataFrame(response["rarefaction"]), pd.DataFrame(response["forecast"])
    sizes = [size, *(size + steps["more"])]
    figure = make_figure("Plots sampled", "Species found")
    figure.add_traces(make_band(sizes, {end: [seen, *steps[f"total_{end}"]] for end in ("low", "high")}, RED))
    figure.add_trace(make_line(rarefaction["observations"], rarefaction["features"], "Rarefaction", color=BLUE))
    name = "Forecast, with 95% prediction interval"
    figure.add_trace(make_line(sizes, [seen, *steps["total_features"]], name, color=RED, dash="dash"))
    figure.add_trace(make_markers([size], [seen], "Observed", color=BLUE, size=10))
    return figure.update_xaxes(range=[0, sizes[-1]]).update_yaxes(rangemode="tozero")


def plot_diversity(request: None, response: Document) -> go.Figure:
    """Plot each group's curve of richness, and mark its size at the common coverage."""
    groups = response["groups"]
    figure = make_figure("Individuals sampled (dashed: extrapolated)", "Species, with 95% interval")
    for group, color in zip(groups, COLORS, strict=False):
        sizes, richness = np.array(group["curve"]["sizes"]), group["curve"]["diversity"][0]
        estimates = np.array(richness["estimate"])
        is_rarefied, is_extrapolated = sizes <= group["sample_size"], sizes >= group["sample_size"]
        figure.add_traces(make_band(sizes, richness, color))
        figure.add_trace(make_line(sizes[is_rarefied], estimates[is_rarefied], group["name"].title(), color=color))
        figure.add_trace(make_line(sizes[is_extrapolated], estimates[is_extrapolated], color=color, dash="dash"))
    standardized_sizes = [group["standardized_size"] for group in groups]
    standardized_richness = [group["diversity"]["estimate"][0] for group in groups]
    name = f"Sample coverage of {response['coverage']:.1%}"
    figure.add_trace(make_markers(standardized_sizes, standardized_richness, name, color="#1d2939", size=9))
    return figure.update_xaxes(rangemode="tozero").update_yaxes(rangemode="tozero")


def plot_occurrence(request: None, response: Document) -> go.Figure:
    """Map the probabilities of two species, with the plots in which each is present or absent."""
    labels, plots = ["sundew", "bilberry"], pd.read_csv(ROOT / "examples/moor.csv")
    east, north = np.transpose(response["at"])
    figure = make_panels([label.title() for label in labels], shared_yaxes=True, horizontal_spacing=0.04)
    for column, label in enumerate(labels, 1):
        probabilities = np.array(response["probabilities"])[:, response["labels"].index(label)]
        contours = {"start": 0.2, "end": 0.8, "size": 0.2, "showlines": False}
        figure.add_trace(
            go.Contour(x=east, y=north, z=probabilities, contours=contours, coloraxis="coloraxis"), 1, column
        )
        for name, rows, color, size in [("Absent", plots[label] == 0, GRAY, 3), ("Present", plots[label] > 0, RED, 6)]:
            markers = make_markers(plots["east"][rows], plots["north"][rows], name, color=color, size=size)
            figure.add_trace(markers.update(showlegend=column == 1), 1, column)
    figure.update_xaxes(title="East (m)", range=[east.min(), east.max()])
    figure.update_yaxes(range=[north.min(), north.max()])
    color_bar = {"title": {"text": "Probability", "font_size": 13}, "thickness": 14, "outlinewidth": 0}
    color_axis = {"colorscale": ["#f4f8fb", BLUE], "cmin": 0, "cmax": 1, "colorbar": color_bar}
    return figure.update_layout(yaxis_title="North (m)", coloraxis=color_axis, legend_y=1.1, margin_t=64)


def plot_factorization(request: Document | None, response: Document) -> go.Figure:
    """Plot the loadings as grouped bars, and the scores as stacked bars."""
    scores = np.array(response["scores"])
    figure = make_panels(["Loadings", "Scores"], horizontal_spacing=0.12)
    for index, (loadings, color) in enumerate(zip(response["loadings"], COLORS, strict=False)):
        figure.add_bar(x=response["labels"], y=loadings, name=f"Factor {index + 1}", marker_color=color, row=1, col=1)
        stacking = {"base": scores[:, :index].sum(axis=1), "offset": -0.4, "width": 0.8}
        rows = np.arange(1, len(scores) + 1)
        figure.add_bar(x=rows, y=scores[:, index], marker_color=color, showlegend=False, row=1, col=2, **stacking)
    figure.update_layout(xaxis_title="Feature", yaxis_title="Fraction of the factor's counts", legend_y=1.1)
    figure.update_layout(xaxis2_title="Observation", yaxis2_title="Expected count from each factor", margin_t=64)
    return figure.update_xaxes(showgrid=False)


def plot_survival(request: None, response: Document) -> go.Figure:
    """Plot each group's curve to the end of its follow-up."""
    figure = make_figure("Weeks since randomization", "Probability of no relapse")
    for group, color in zip(response["groups"], COLORS, strict=False):
        curve = pd.DataFrame(group["survival"], index=response["times"]).loc[: group["last_time"]]
        name = f"{group['name'].title()}, with 95% interval"
        figure.add_traces(make_band(curve.index, curve, color, shape="hv"))
        figure.add_trace(make_line(curve.index, curve["estimate"], name, color=color, shape="hv"))
    figure.add_vline(
        response["horizon"],
        line={"color": GRAY, "dash": "dot", "width": 1},
        annotation={"text": " Horizon of the restricted mean"},
    )
    return figure.update_xaxes(rangemode="tozero").update_yaxes(range=[0, 1.01])


def plot_wear(request: None, response: Document) -> go.Figure:
    """Plot the inspections, the forecast for a new unit, and that unit's life at the failure limit."""
    start, limit, life = response["start"], response["limit"], response["life"]
    times, reading = [0, *response["times"]], {end: [start, *values] for end, values in response["reading"].items()}
    figure = make_figure("Distance driven (thousand km)", "Pad thickness (mm)")
    figure.add_traces(make_band(times, reading, BLUE))
    for index, unit in enumerate(response["units"]):
        name = "Inspections" if index == 0 else None
        history = make_line(unit["history"]["time"], unit["history"]["reading"], name, color=GRAY, width=1)
        figure.add_trace(history.update(mode="lines+markers", marker_size=4))
    figure.add_trace(make_line(times, reading["estimate"], "A new pad, with 95% interval", color=BLUE, width=3))
    figure.add_hline(limit, line={"color": GRAY, "dash": "dot", "width": 1})
    figure.add_annotation(x=0, y=limit, xanchor="left", yanchor="bottom", text=" Failure limit", showarrow=False)
    bounds = {"array": [life["high"] - life["estimate"]], "arrayminus": [life["estimate"] - life["low"]]}
    marker = make_markers([life["estimate"]], [limit], "Its life, with 95% interval", color=RED, size=10)
    figure.add_trace(marker.update(error_x=bounds | {"symmetric": False, "color": RED}))
    return figure.update_xaxes(range=[0, 1.03 * times[-1]]).update_yaxes(range=[0, 1.05 * start])


# Each function takes the example's JSON body, which is None for an upload, and its response.
PLOT_FUNCTIONS: dict[str, Callable[[Any, Document], go.Figure]] = {
    "draws": plot_draws,
    "masses": plot_masses,
    "kernel": plot_kernel,
    "priors": plot_priors,
    "forecasting": plot_forecasting,
    "diversity": plot_diversity,
    "occurrence": plot_occurrence,
    "factorization": plot_factorization,
    "survival": plot_survival,
    "wear": plot_wear,
}


def build_figure(guide: str, port: int) -> go.Figure:
    """Run the first example of a guide against the server on this loopback port, and plot its response."""
    block = find_curl_blocks(ROOT / f"docs/guides/{guide}.md")[0]
    figure = PLOT_FUNCTIONS[guide](block.parse_json_body(), json.loads(block.run(port)))
    return figure.update_layout(template=TEMPLATE, width=WIDTH, height=HEIGHT)


def main() -> None:
    """Write docs/images/GUIDE.png for each guide on the command line, or for all."""
    parser = argparse.ArgumentParser(prog="python -m docs.draw_figures")
    parser.add_argument("guides", nargs="*", choices=PLOT_FUNCTIONS)
    guides = parser.parse_args().guides or PLOT_FUNCTIONS
    browser_path = shutil.which(os.environ.get("LEVY_TEST_BROWSER", "chromium"))
    with run_server() as server, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=browser_path, args=["--disable-gpu", "--disable-lcd-text"])
        page = browser.new_page(viewport={"width": WIDTH, "height": HEIGHT})
        page.set_content('<body style="margin: 0"><div id="figure"></div></body>')
        page.add_script_tag(content=get_plotlyjs())
        for guide in guides:
            page.evaluate(
                "async text => { await Plotly.newPlot('figure', {...JSON.parse(text), config: {staticPlot: true}}); }",
                build_figure(guide, server.port).to_json(),
            )
            page.screenshot(path=ROOT / f"docs/images/{guide}.png")


if __name__ == "__main__":
    main()
