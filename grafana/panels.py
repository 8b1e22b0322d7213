"""The kinds of panel and variable that both dashboards are made of."""

from collections.abc import Sequence
from typing import Any

from grafana_foundation_sdk.builders import (
    bargauge,
    common,
    dashboard,
    geomap,
    prometheus,
    stat,
    timeseries,
)
from grafana_foundation_sdk.models import common as shapes
from grafana_foundation_sdk.models import dashboard as models
from grafana_foundation_sdk.models.geomap import TooltipMode
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

SOURCE = models.DataSourceRef(type_val="prometheus", uid="moodwire-prometheus")
# Orange against blue, which colour-blind readers can tell apart.
MOOD_STEPS = {None: "#b35100", -0.15: "#e68a2e", -0.05: "#9aa0a6", 0.05: "#5e9fd8", 0.15: "#1d5fa8"}


def board(uid: str, title: str, panels: Sequence[Any], *variables: Any) -> models.Dashboard:
    """Every chart on it marks the moments when a model began to serve."""
    serving = 'max by (version) (moodwire_model_info{workspace="$workspace"}%s)'
    changes = (
        dashboard.AnnotationQuery()
        .name("Model changes")
        .datasource(SOURCE)
        .icon_color("purple")
        .expr(f"{serving % ''} unless {serving % ' offset $__interval'}")
    )
    others = dashboard.DashboardLink("Moodwire").type(models.DashboardLinkType.DASHBOARDS)
    built = (
        dashboard.Dashboard(title)
        .uid(uid)
        .tags(["moodwire"])
        .time("now-3h", "now")
        .refresh("30s")
        .tooltip(models.DashboardCursorSync.CROSSHAIR)
        .link(others.tags(["moodwire"]).keep_time(True))
        .annotation(changes)
        .with_variable(variable("workspace", "label_values(moodwire_model_info, workspace)"))
    )
    for each in variables:
        built.with_variable(each)
    for number, panel in enumerate(panels, 1):
        built.with_panel(panel.id(number).datasource(SOURCE))
    return built.build()


def variable(name: str, query: str) -> dashboard.QueryVariable:
    return (
        dashboard.QueryVariable(name)
        .label(name.capitalize())
        .datasource(SOURCE)
        .query(query)
        .refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(models.VariableSort.ALPHABETICAL_ASC)
    )


def chart(title: str, unit: str, queries: dict[str, str], width: int = 12) -> timeseries.Panel:
    """`queries` maps a legend to its query."""
    panel = timeseries.Panel().title(title).unit(unit).span(width).height(8)
    for letter, (legend, expr) in zip("ABCDEF", queries.items(), strict=False):
        panel.with_target(_query(expr, letter).legend_format(legend).range())
    legend_below = common.VizLegendOptions().show_legend(True)
    return panel.legend(legend_below).line_width(2).show_points(shapes.VisibilityMode.NEVER)


def band(title: str, mood: str, upper: str, lower: str) -> timeseries.Panel:
    def setting(name: str, value: object) -> models.DynamicConfigValue:
        return models.DynamicConfigValue(id_val=f"custom.{name}", value=value)

    blue = dashboard.FieldColor().mode(models.FieldColorModeId.FIXED).fixed_color(MOOD_STEPS[0.05])
    no_line = setting("lineWidth", 0)
    shaded = [no_line, setting("fillBelowTo", "lower"), setting("fillOpacity", 20)]
    return (
        chart(title, "none", {"mood": mood, "upper": upper, "lower": lower})
        .color_scheme(blue)
        .override_by_name("upper", shaded)
        .override_by_name("lower", [no_line])
    )


def figure(title: str, unit: str, expr: str, legend: str = "") -> stat.Panel:
    """One number, or with a `legend` the name of each series."""
    return (
        stat.Panel()
        .title(title)
        .unit(unit)
        .span(6)
        .height(4)
        .with_target(_query(expr).legend_format(legend).instant())
        .text_mode(shapes.BigValueTextMode.NAME if legend else shapes.BigValueTextMode.VALUE)
        .color_mode(shapes.BigValueColorMode.NONE)
        .reduce_options(_last())
    )


def ranking(title: str, expr: str, label: str) -> bargauge.Panel:
    panel = bargauge.Panel().title(title).span(8).height(9).min(-1).max(1).decimals(2)
    return (
        panel.with_target(_query(expr).instant())
        .display_name(f"${{__field.labels.{label}}}")
        .orientation(shapes.VizOrientation.HORIZONTAL)
        .thresholds(_mood_colours())
        .reduce_options(_last())
    )


def mood_map(title: str, expr: str, gazetteer: str, view: geomap.MapViewConfig) -> geomap.Panel:
    """A marker for each value of the `region` label, which must be a key of the gazetteer."""
    place = (
        common.FrameGeometrySource()
        .mode(shapes.FrameGeometrySourceMode.LOOKUP)
        .lookup("region")
        .gazetteer(f"public/gazetteer/{gazetteer}.json")
    )
    style = {"color": {"field": "Value"}, "size": {"fixed": 9}, "opacity": 0.9}
    markers = common.MapLayerOptions().type("markers").name("Mood").location(place).tooltip(True)
    return (
        geomap.Panel()
        .title(title)
        .height(12)
        .decimals(2)
        .with_target(_query(expr).instant().format(PromQueryFormat.TABLE))
        .view(view)
        .basemap(common.MapLayerOptions().type("default").name("Map"))
        .layers([markers.config({"showLegend": True, "style": style})])
        .controls(geomap.ControlsOptions().show_zoom(True).show_attribution(True))
        .tooltip(geomap.TooltipOptions().mode(TooltipMode.DETAILS))
        .thresholds(_mood_colours())
        .color_scheme(dashboard.FieldColor().mode(models.FieldColorModeId.THRESHOLDS))
    )


def _query(expr: str, letter: str = "A") -> prometheus.Dataquery:
    return prometheus.Dataquery().datasource(SOURCE).ref_id(letter).expr(expr)


def _last() -> common.ReduceDataOptions:
    return common.ReduceDataOptions().calcs(["lastNotNull"])


def _mood_colours() -> dashboard.ThresholdsConfig:
    steps = [models.Threshold(value=value, color=colour) for value, colour in MOOD_STEPS.items()]
    return dashboard.ThresholdsConfig().mode(models.ThresholdsMode.ABSOLUTE).steps(steps)
