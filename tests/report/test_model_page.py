"""The model's page in a real browser. Chart values are recovered from the charts' own ticks."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

import smoothrank
from smoothrank.cli import main
from smoothrank.core.predictor import Certificate
from smoothrank.ensemble.weighted_ensemble import WeightedEnsemble
from smoothrank.estimators.paper.piecewise import PiecewisePolynomial
from smoothrank.report import plots
from smoothrank.report.model_data import plot_times, spectrum
from smoothrank.report.payload import explorer, label_index, tucker_approximation

pytestmark = pytest.mark.filterwarnings("ignore::smoothrank.DataWarning")

SAVED_MODELS_DIRECTORY = Path(__file__).parents[1] / "serialization" / "saved"
INTERVAL_COLUMNS = ["prediction", "lower", "upper"]
READ_CHART_SCRIPT = """figure => {
  const selectAll = selector => [...figure.querySelectorAll(selector)];
  const readTicks = (selector, coordinate) =>
    selectAll(selector).map(tick => [Number(tick.getAttribute(coordinate)), tick.textContent]);
  const joinAttributes = (selector, name) =>
    selectAll(selector).map(element => element.getAttribute(name)).join(" ");
  return {
    timeTicks: readTicks(".time-tick", "x"),
    valueTicks: readTicks(".value-tick", "y"),
    prediction: joinAttributes("polyline", "points"),
    interval: joinAttributes(".interval", "points"),
    observations: joinAttributes(".observations", "d"),
    note: figure.querySelector("p").textContent,
  };
}"""
READ_PIXELS_SCRIPT = """(canvas, {x, y}) => {
  const context = new OffscreenCanvas(5, 1).getContext("2d");
  context.drawImage(canvas, -Math.floor(x), -Math.floor(y));
  const { data } = context.getImageData(0, 0, 5, 1);
  return [0, 4, 8, 12, 16].map(offset => [...data.slice(offset, offset + 4)]);
}"""


@dataclass(frozen=True)
class Series:
    """Points of a chart in data coordinates, with normalized times."""

    times: np.ndarray
    values: np.ndarray


@dataclass(frozen=True)
class Chart:
    """The content of a cell's chart. `tolerance` is the stated one, plus SVG rounding."""

    prediction: Series
    lower: Series
    upper: Series
    observations: Series
    tolerance: float


def run_cli(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


@pytest.fixture(scope="module")
def sales_model_path(sales_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "sales.model"
    sales_model.save(path)
    return path


@pytest.fixture(scope="module")
def sales_report_path(sales_model_path):
    path = sales_model_path.with_suffix(".html")
    options = ["--cell", "=1+1", "007", "--interval", 0.8]
    result = run_cli("report", sales_model_path, "-o", path, *options)
    assert (result.exit_code, result.output) == (0, "")
    return path


@pytest.fixture(scope="module")
def ratings_table():
    """A sparse table of 150 × 200 cells at 101 times."""
    rng = np.random.default_rng(0)
    time, row, col = (rng.integers(size, size=6000) for size in (101, 150, 200))
    value = np.sin(row) * np.cos(col) * (1 + time / 50) + row % 3 + rng.normal(0, 0.3, 6000)
    return pd.DataFrame({"time": time, "row": row, "col": col, "value": value})


@pytest.fixture(scope="module")
def ratings_model(ratings_table, fit_model):
    return fit_model(ratings_table, bandwidth=0.5, degree=1, penalty=3e-4, tol=1e-2)


@pytest.fixture
def small_budgets(monkeypatch):
    """Limits under which `ratings_model` is too large for exact curves."""
    monkeypatch.setattr(explorer, "_MAX_EXACT_PREDICTIONS", 40_000)
    monkeypatch.setattr(explorer, "_MAX_EXACT_PREDICTIONS_WITH_APPROXIMATION", 40_000)
    monkeypatch.setattr(tucker_approximation, "_MAX_PREDICTIONS_PER_TERM", 100_000)
    monkeypatch.setattr(tucker_approximation, "_MAX_RANK", 20)


def parse_number(text):
    return float(text.replace("−", "-").replace(",", ""))


def read_chart(figure, model):
    """Convert a chart's pixels to data coordinates, by a linear fit to the ticks of each axis."""
    content = figure.evaluate(READ_CHART_SCRIPT)
    tick_xs, time_labels = zip(*content["timeTicks"], strict=True)
    tick_ys, value_labels = zip(*content["valueTicks"], strict=True)
    time_scale = model.table_schema.time_scale
    tick_times = time_labels if time_scale.time_type == "date" else map(parse_number, time_labels)
    time_coefficients = np.polyfit(tick_xs, time_scale.to_normalized(list(tick_times)), 1)
    value_coefficients = np.polyfit(tick_ys, list(map(parse_number, value_labels)), 1)

    def parse_series(points):
        x, y = np.array(re.findall(r"([\d.]+),([\d.]+)", points), float).reshape(-1, 2).T
        return Series(np.polyval(time_coefficients, x), np.polyval(value_coefficients, y))

    # The interval's outline runs forward along the lower bound, and back along the upper bound.
    outline = parse_series(content["interval"])
    n_lower = outline.times.argmax() + 1
    stated_tolerance = parse_number(content["note"].split("±")[1].split(";")[0])
    value_per_pixel = abs(value_coefficients[0])
    return Chart(
        prediction=parse_series(content["prediction"]),
        lower=Series(outline.times[:n_lower], outline.values[:n_lower]),
        upper=Series(outline.times[n_lower:][::-1], outline.values[n_lower:][::-1]),
        observations=parse_series(content["observations"]),
        tolerance=stated_tolerance + 1e-3 * value_per_pixel,
    )


def compute_scaled_errors(
    figure, model, cell, times, interval=0.9, max_relative_tolerance=0.06, extract_part=np.real
):
    """Return the chart's error against `predict` at each time, in units of its stated tolerance.

    Also assert that the chart has a point at each time, and that its tolerance is below
    `max_relative_tolerance` times the range of the values.
    """
    chart = read_chart(figure, model)
    queries = pd.DataFrame({"time": times} | dict(zip(("row", "col"), cell, strict=False)))
    expected = extract_part(model.predict(queries, interval)[INTERVAL_COLUMNS].to_numpy().T)
    assert chart.tolerance < max_relative_tolerance * np.ptp(expected)
    normalized_times = model.table_schema.time_scale.to_normalized(times)
    actual = []
    for series in (chart.prediction, chart.lower, chart.upper):
        distances = np.abs(series.times - normalized_times[:, None])
        assert distances.min(axis=1).max() < 1e-5
        actual.append(series.values[distances.argmin(axis=1)])
    return np.abs(actual - expected).max(axis=0) / chart.tolerance


def show_cell(page, *labels):
    """Add a cell's curve through the search form, and return its figure."""
    for axis, label in enumerate(labels):
        page.locator(f"#search-{axis}").fill(str(label))
    page.get_by_role("button", name="Show").click()
    return page.locator("#curves .curve").first


def set_time(page, time):
    page.locator("#time-input").fill(time)
    page.locator("#time-input").press("Enter")


def get_heatmap_labels(page, axis):
    return page.locator(f"#heatmap .label-{axis}").evaluate_all(
        "ticks => ticks.map(tick => tick.lastChild.textContent)"
    )


def locate_tile(page, row, col, x_fraction=0.5):
    """Return the canvas position that lies `x_fraction` of the way across a cell's tiles."""
    box = page.locator("canvas").bounding_box()
    rows = get_heatmap_labels(page, 0)
    cols = get_heatmap_labels(page, 1)
    x = (cols.index(col) + x_fraction) / len(cols) if cols else x_fraction
    return {"x": box["width"] * x, "y": box["height"] * (rows.index(row) + 0.5) / len(rows)}


def get_tile_colors(page, row, col):
    """Return the distinct RGBA colors of five adjacent pixels at the center of a tile."""
    pixels = page.locator("canvas").evaluate(READ_PIXELS_SCRIPT, locate_tile(page, row, col))
    return set(map(tuple, pixels))


def read_tooltip(page, row, col, x_fraction=0.5):
    """Hover over a tile, and return the lines: cell, time, prediction, and any observations."""
    page.locator("canvas").hover(position=locate_tile(page, row, col, x_fraction))
    return page.locator("#tooltip").inner_text().splitlines()


def test_curves_match_predict_at_observed_and_forecast_times(
    open_page, hourly_report_path, hourly_model, hourly_table
):
    page = open_page(hourly_report_path)
    time_scale = hourly_model.table_schema.time_scale
    forecast_times = hourly_model.forecast(3)["hour"].drop_duplicates()
    times = pd.DatetimeIndex(pd.concat([hourly_table["hour"].drop_duplicates(), forecast_times]))
    for cell, expected in hourly_table.groupby(["start", "end"]):
        figure = show_cell(page, *cell)
        assert compute_scaled_errors(figure, hourly_model, cell, times).max() <= 1
        markers = read_chart(figure, hourly_model).observations
        expected_times = time_scale.to_normalized(expected["hour"])
        np.testing.assert_allclose(markers.times, expected_times, atol=1e-5)
        np.testing.assert_allclose(markers.values, expected["trips"], atol=0.01)
    forecast_figure = page.locator("#forecasts .curve").first
    expect(forecast_figure.locator(".forecast")).to_have_count(1)
    assert compute_scaled_errors(forecast_figure, hourly_model, cell, times[-3:]).max() <= 1


def test_paper_method_page_uses_given_interval_and_explains_missing_sections(
    open_page, sales_report_path, sales_model, sales_table
):
    page = open_page(sales_report_path)
    days = pd.DatetimeIndex(sales_table["day"].unique())
    expect(page.locator(".curve b")).to_have_text(["=1+1 · 007"])
    errors = compute_scaled_errors(page.locator(".curve"), sales_model, ("=1+1", "007"), days, 0.8)
    assert errors.max() <= 1
    expect(page.locator("main")).to_contain_text("anomalies needs today's default method")
    expect(page.locator("#forecasts")).to_have_count(0)
    expect(page.locator("#glossary dt", has_text="bandwidth")).to_have_count(1)


def test_page_shows_findings_and_components(open_page, hourly_report_path, hourly_model):
    page = open_page(hourly_report_path)
    findings = " ".join(page.locator("#findings").inner_text().split())
    validation = hourly_model.validation_report
    best_rmse = min(score.rmse for score in validation.baseline_scores)
    assert f"{1 - validation.rmse / best_rmse:.0%} lower than that of the best baseline" in findings
    assert re.search(r"found seasonality[^:]*: day", findings)
    assert "40% of its entries" in findings
    assert "from 2024-05-01 00:00 to 2024-05-06 23:00 (Asia/Tokyo)" in findings
    titles = set(page.locator("#explorer .title").all_text_contents())
    assert titles == {"start", "end", "trips", "hour (Asia/Tokyo)"}

    components = hourly_model.components(4)
    first_panel = page.locator(".component").first
    expect(first_panel).to_contain_text(f"{components.shares[1]:.0%}")
    expect(first_panel).to_contain_text(f"start is highest for {components.rows[1].idxmax()};")
    points = first_panel.locator("polyline").get_attribute("points").split()
    heights = [-float(point.split(",")[1]) for point in points]
    assert np.corrcoef(heights, components.times[1])[0, 1] > 0.9999
    expect(page.locator("#groups > p").last).to_contain_text("No distinct groups")


def test_anomaly_links_to_its_curve(open_page, hourly_report_path):
    page = open_page(hourly_report_path)
    expect(page.locator("#anomaly-result")).to_contain_text(re.compile(r"^\s*1 of the \d+ obs"))
    page.locator("#anomalies a").click()
    expect(page.locator("#curves b")).to_have_text(["s2 · 1"])
    expect(page.locator("#time-input")).to_have_value("2024-05-03 18:00")
    circles = page.locator("#curves .anomaly")
    expect(circles.first).to_be_in_viewport()
    center_ys = circles.evaluate_all("circles => circles.map(circle => circle.cy.baseVal.value)")
    assert center_ys[0] == min(center_ys)
    assert "observed: 70" in read_tooltip(page, "s2", "1")


def test_view_state_survives_reload(open_page, hourly_report_path):
    page = open_page(hourly_report_path)
    page.get_by_label("Remove this curve").last.click()
    show_cell(page, "s0", 0)
    set_time(page, "2024-05-02T07")
    page.get_by_label("Zoom in").click()
    page.locator("#color-mode").select_option("change")
    page.locator("#order").select_option("name")

    def read_markup():
        selectors = ("#heatmap", "#legend", "#curves")
        return [page.locator(selector).inner_html() for selector in selectors]

    expected = read_markup()
    page.reload()
    expect(page.locator("#time-input")).to_have_value("2024-05-02 07:00")
    assert read_markup() == expected
    assert get_heatmap_labels(page, 0) == ["s0", "s1", "s2", "s3"]
    assert int(page.locator("#time-slider").get_attribute("max")) < 60


def test_heatmap_matches_matrix_and_distinguishes_largest_value(
    open_page, sales_report_path, sales_model
):
    page = open_page(sales_report_path)
    set_time(page, "2024-03-21")
    values = sales_model("2024-03-21").stack().drop("early").sort_values()
    *_, second_cell, largest_cell = values.index
    for color_mode in ("value", "rank"):
        page.locator("#color-mode").select_option(color_mode)
        # The green channel of viridis increases with the value.
        [(_, largest_green, _, _)] = get_tile_colors(page, *largest_cell)
        [(_, second_green, _, _)] = get_tile_colors(page, *second_cell)
        assert largest_green > second_green

    page.set_viewport_size({"width": 900, "height": 400})
    # The page lays itself out again before the next frame.
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    name, time, prediction, *_ = read_tooltip(page, *largest_cell)
    assert (name, time) == (" · ".join(largest_cell), "2024-03-21")
    assert float(prediction.split()[0]) == pytest.approx(values.iloc[-1], abs=0.02)
    expect(page.locator("#tooltip")).to_be_in_viewport(ratio=1)

    page.locator("canvas").click(position=locate_tile(page, "東京", "_c"))
    expect(page.locator("#curves b")).to_have_text(["東京 · _c", "=1+1 · 007"])
    page.get_by_role("button", name="Play").click()
    expect(page.locator("#time-input")).not_to_have_value("2024-03-21")


def test_page_marks_and_lists_low_confidence_predictions(open_page, sales_report_path):
    page = open_page(sales_report_path)
    expect(page.locator(".curve .low-confidence")).to_have_count(0)
    set_time(page, "2024-03-02")
    assert len(get_tile_colors(page, "early", "a&b")) == 1
    set_time(page, "2024-03-21")
    assert len(get_tile_colors(page, "early", "a&b")) > 1  # Hatching adds colors.
    _, _, prediction, *_ = read_tooltip(page, "early", "a&b")
    assert "no data nearby" in prediction
    figure = show_cell(page, "early", "007")
    expect(figure.locator(".low-confidence")).to_have_count(1)
    expect(figure).to_contain_text("shaded: no data nearby")
    expect(page.locator("#findings")).to_contain_text("have a low-confidence prediction")
    expect(page.locator(".least-observed td").first).to_have_text("early")


def test_page_escapes_labels(open_page, sales_report_path, sales_model):
    page = open_page(sales_report_path)
    show_cell(page, "</script>", "<img")
    for label in ("</script><script>", "<img src"):
        page.locator("#search-message").get_by_role("button", name=label).click()
    expect(page.locator("#curves b").first).to_contain_text("</script> · <img src")
    assert get_heatmap_labels(page, 0) == list(sales_model.table_schema.row_labels.names)
    assert get_heatmap_labels(page, 1) == list(sales_model.table_schema.col_labels.names)
    expect(page.locator("h1")).to_have_text("value by <b>$shop$, col and day")
    assert page.evaluate("window.run") is None


def test_page_fits_phone_viewport_without_wrapping_dates(open_page, hourly_report_path):
    page = open_page(hourly_report_path)
    page.set_viewport_size({"width": 375, "height": 700})
    page.wait_for_function("document.documentElement.scrollWidth <= 375")
    right_edges = page.locator("svg, img, table").evaluate_all(
        "elements => elements.map(element => element.getBoundingClientRect().right)"
    )
    assert max(right_edges) <= 375
    heights = page.locator("td time span").evaluate_all(
        "spans => spans.map(span => span.offsetHeight)"
    )
    assert max(heights) < 1.5 * min(heights) < 40


def test_heatmap_of_single_label_table_has_time_axis(open_report, fit_model):
    week, shop = np.indices((157, 3)).reshape(2, -1)
    names = np.array(
        [f"Northern Region Wholesale Market, {suffix}" for suffix in ("east", "west", "hub")]
    )
    times = pd.Timestamp("2021-01-03 18:00") + pd.to_timedelta(7 * week, "D")
    model = fit_model(pd.DataFrame({"time": times, "row": names[shop], "value": week + 50 * shop}))
    page = open_report(model)
    abbreviations = page.locator("#heatmap .label-0").evaluate_all(
        "ticks => ticks.map(tick => tick.firstChild.data)"
    )
    assert [text.split()[-1] for text in abbreviations] == ["east", "hub", "west"]
    name, time, prediction, _ = read_tooltip(page, names[2], None, x_fraction=100.5 / 157)
    assert (name, time) == (names[2], "2022-12-04 18:00")
    assert float(prediction.split()[0]) == pytest.approx(model(time)[name], abs=0.05)


def test_time_axis_skips_unobserved_hours(open_report, fit_model):
    times = pd.date_range("2024-01-01", periods=24 * 20, freq="h")
    times = times[(times.hour >= 8) & (times.hour < 18)]
    table = pd.DataFrame({"time": times, "row": "a", "value": 5000.0 * (times.hour % 3)})
    page = open_report(fit_model(table.drop(index=[32, 33])))
    points = page.locator("#curves .prediction").get_attribute("points").split()
    x_steps = np.diff([float(point.split(",")[0]) for point in points])
    assert len(points) == 200
    assert np.ptp(x_steps) < 0.01
    expect(page.locator("#tolerance")).to_contain_text("skip the hours")
    expect(page.locator("#findings")).to_contain_text(re.compile(r"\d,\d{3} against \d,\d{3}\."))


def test_downsampled_curve_keeps_peak_and_zooms_to_full_resolution(open_report, fit_model):
    times = np.arange(4000)
    values = np.sin(times / 40) + 9 * (times == 2501)
    table = pd.DataFrame({"time": times, "row": "a", "value": values})
    model = fit_model(table, method="kernel", degree=0, bandwidth=2e-4, penalty=0)
    page = open_report(model)
    figure = page.locator("#curves .curve")
    chart = read_chart(figure, model)
    assert len(chart.prediction.values) < 2000
    assert chart.prediction.values.max() == pytest.approx(model(2501)["a"], abs=chart.tolerance)
    for text, message in [("4000", "outside"), ("-1", "outside"), ("0x10", "not a valid time")]:
        set_time(page, text)
        expect(page.locator("#time-message")).to_contain_text(message)
    set_time(page, "2500.2")
    expect(page.locator("#time-message")).to_contain_text("The nearest is 2500.")
    page.get_by_label("Zoom in").click(click_count=2)
    assert compute_scaled_errors(figure, model, ["a"], times[2380:2620]).max() <= 1


def test_hermitian_page_shows_real_and_imaginary_parts(open_report, fit_model):
    time, row, col = np.indices((12, 4, 4)).reshape(3, -1)
    noise = np.random.default_rng(0).normal(0, 0.1, len(time))
    value = np.exp(1j * (row - col) * (0.5 + time / 20)) + noise
    table = pd.DataFrame({"time": time, "row": row, "col": col, "value": value})[row <= col]
    model = fit_model(table, kind="hermitian")
    page = open_report(model)
    expect(page.locator("#findings")).to_contain_text("120 observations of 4 × 4 cells of a Herm")

    observed = table.query("row == 1 and col == 3")["value"].to_numpy()
    for part, extract_part in (("real", np.real), ("imaginary", np.imag)):
        page.locator("#part").select_option(part)
        for cell, expected in (((1, 3), observed), ((3, 1), observed.conj())):
            figure = show_cell(page, *cell)
            errors = compute_scaled_errors(
                figure, model, cell, np.arange(12), extract_part=extract_part
            )
            assert errors.max() <= 1
            markers = read_chart(figure, model).observations
            np.testing.assert_allclose(markers.values, extract_part(expected), atol=0.01)
    page.reload()
    expect(figure).to_contain_text("value, imaginary part")
    _, _, prediction, *_ = read_tooltip(page, "2", "2")
    assert prediction == "0 (0 to 0)"

    _, singular_values = spectrum.compute_spectrum(model, 2)
    np.testing.assert_allclose(singular_values[0], np.linalg.svdvals(model(0).to_numpy())[:2])
    with pytest.raises(smoothrank.InputError, match="needs real values"):
        plots.plot_matrix(model, 0)


def test_heatmap_of_symmetric_matrix_is_complete_and_symmetric(open_report, monkeypatch):
    rng = np.random.default_rng(0)
    time, row, col = (rng.integers(size, size=1500) for size in (3, 70, 70))
    value = np.sin(row) * np.cos(col) + np.cos(row) * np.sin(col) + rng.normal(0, 0.1, 1500)
    table = pd.DataFrame({"time": time, "row": row, "col": col, "value": value})
    model = smoothrank.fit(table, symmetric=True, method="factors")
    # Row and column loadings may differ, even for a symmetric matrix.
    components = model.components(2)
    components = replace(components, cols=components.cols[::-1])
    monkeypatch.setattr(model, "components", lambda _: components)
    page = open_report(model)
    expect(page.locator("#order")).to_have_value("similarity")
    expect(page.locator("#pager-0")).to_be_hidden()
    box = page.locator("canvas").bounding_box()
    for index in (0, 30, 69):
        position = {"x": box["width"] * (index + 0.5) / 70, "y": box["height"] * (index + 0.5) / 70}
        page.locator("canvas").hover(position=position)
        assert re.match(r"(\d+) · \1\n", page.locator("#tooltip").inner_text())


@pytest.mark.usefixtures("small_budgets")
def test_approximation_covers_all_labels_within_stated_error(
    open_report, ratings_table, ratings_model
):
    page = open_report(ratings_model)
    expect(page.locator("#omissions")).to_have_count(0)
    bound_at_observations = parse_number(
        page.locator("#tolerance").inner_text().split()[-1].rstrip(".")
    )
    least_observed_rows = ratings_table["row"].value_counts().index[-40:]
    cells = ratings_table.loc[ratings_table["row"].isin(least_observed_rows), ["row", "col"]]
    errors_by_cell = []
    for row, col in cells.head(8).itertuples(index=False):
        figure = show_cell(page, row, col)
        expect(figure).to_contain_text("approximation")
        assert str(col) in get_heatmap_labels(page, 1)
        errors = compute_scaled_errors(
            figure, ratings_model, (row, col), np.arange(101), max_relative_tolerance=0.3
        )
        errors_by_cell.append(errors)
        is_in_cell = (ratings_table["row"] == row) & (ratings_table["col"] == col)
        observed_times = ratings_table["time"][is_in_cell]
        tolerance = read_chart(figure, ratings_model).tolerance
        assert errors[observed_times].max() * tolerance <= 1.1 * bound_at_observations
    assert np.mean(np.array(errors_by_cell) <= 1) > 0.85

    # The keyboard's cursor pages the heat map.
    page.locator("#order").select_option("name")
    for key, col in (("End", "199"), ("Home", "0")):
        page.locator("canvas").press(key)
        assert col in get_heatmap_labels(page, 1)
        expect(page.locator("#tooltip")).to_contain_text(re.compile(rf" · {col}\n"))


@pytest.mark.usefixtures("small_budgets")
def test_page_over_byte_budget_lists_omissions(
    open_report, ratings_table, ratings_model, monkeypatch
):
    monkeypatch.setattr(explorer, "_MAX_PAYLOAD_BYTES", 35_000)
    monkeypatch.setattr(label_index, "_MAX_LABELS_PER_AXIS", 180)
    monkeypatch.setattr(spectrum, "_MAX_DENSE_CELLS", 1000)
    for predictor_class in (WeightedEnsemble, PiecewisePolynomial):
        monkeypatch.setattr(
            predictor_class, "predict_matrix", lambda *_: pytest.fail("formed the dense matrix")
        )
    # Labels in descending order of their observation counts.
    rows = ratings_table["row"].value_counts().index
    cols = ratings_table["col"].value_counts().index
    times = np.arange(101)

    required_cell = (rows[-1], cols[-1])
    page = open_report(ratings_model, [required_cell])
    assert len(page.locator("#payload").text_content()) < 35_100
    figure = page.locator(".curve")
    assert compute_scaled_errors(figure, ratings_model, required_cell, times).max() <= 1
    text = page.locator("#omissions").inner_text()
    assert re.search(r"curves of 29,\d+ cells.*\n.*(19|20) least observed.*\n.*observations", text)
    expect(show_cell(page, rows[-2], cols[50])).to_contain_text("omitted")
    most_observed_cell = (rows[0], cols[0])
    figure = show_cell(page, *most_observed_cell)
    assert compute_scaled_errors(figure, ratings_model, most_observed_cell, times).max() <= 1


def test_page_counts_omitted_times(open_report, sales_model, monkeypatch):
    monkeypatch.setattr(plot_times, "_MAX_OBSERVED_TIMES", 11)
    expect(open_report(sales_model).locator("#omissions")).to_contain_text("10 observed times")


def test_page_of_model_without_observations_has_no_markers(open_report, hourly_model, tmp_path):
    hourly_model.save(tmp_path / "stripped", rows=False)
    model = smoothrank.load(tmp_path / "stripped")
    page = open_report(model)
    assert read_chart(show_cell(page, "s1", 2), model).observations.values.size == 0
    expect(page.locator("#explorer")).to_contain_text("saved without its observations")
    expect(page.locator("#anomalies")).to_have_count(0)
    expect(page.locator("main")).not_to_contain_text("table's rows")


def test_page_supports_format_1_model(open_report):
    page = open_report(smoothrank.load(SAVED_MODELS_DIRECTORY / "format-1.smoothrank"))
    expect(page.locator(".curve .prediction")).to_have_count(3)
    expect(page.locator("main")).to_contain_text("format 1 wrote this model")


def test_page_warns_only_of_uncertified_fit(open_page, open_report, sales_report_path, sales_model):
    expect(open_page(sales_report_path).get_by_role("alert")).to_have_count(0)
    ensemble = sales_model.state.fitted_ensemble
    (member,) = ensemble.predictor.members
    unconverged = replace(member.base_predictor, certificate=Certificate(np.array([0.5]), 1e-4))
    predictor = replace(ensemble.predictor, members=(replace(member, base_predictor=unconverged),))
    ensemble = replace(ensemble, predictor=predictor)
    model = smoothrank.Model(replace(sales_model.state, fitted_ensemble=ensemble))
    expect(open_report(model).get_by_role("alert")).to_contain_text("Uncertified fit")
    assert plots.plot_errors(model).get_suptitle() == "Uncertified fit"


@pytest.mark.parametrize(
    ("table", "symmetric"),
    [
        ({"time": pd.Timestamp("2024-01-01"), "row": [1, 1, 2], "col": 1, "value": 0.0}, False),
        ({"time": [1, 2, 3], "row": ["a", "b", "a"], "col": ["b", "c", "c"], "value": 7.0}, True),
    ],
    ids=["zeros at one time", "constant and symmetric"],
)
def test_page_of_degenerate_table_shows_its_value(open_report, fit_model, table, symmetric):
    page = open_report(fit_model(pd.DataFrame(table), symmetric=symmetric))
    last_row = get_heatmap_labels(page, 0)[-1]
    first_col = next(iter(get_heatmap_labels(page, 1)), None)
    _, _, prediction, *_ = read_tooltip(page, last_row, first_col)
    assert prediction.startswith(f"{table['value']:g} (")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--cell", "erly", "007"], "has no <b>$shop$ 'erly'. It has, for example, 'early'"),
        (["--interval", "90"], "between 0 and 1"),
    ],
)
def test_report_command_keeps_existing_file_on_error(sales_model_path, tmp_path, options, message):
    output_path = tmp_path / "page.html"
    output_path.write_text("old")
    result = run_cli("report", sales_model_path, "-o", output_path, *options)
    assert result.exit_code == 1
    assert message in result.output
    assert output_path.read_text() == "old"


def test_report_command_rejects_model_path_as_output(sales_model_path):
    assert "is also an input" in run_cli("report", sales_model_path, "-o", sales_model_path).output
