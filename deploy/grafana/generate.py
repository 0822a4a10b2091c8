"""Write the dashboards in `dashboards/`, with Grafana's Foundation SDK.

python -m deploy.grafana.generate
"""

from pathlib import Path

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.common import BigValueColorMode, StackingMode
from grafana_foundation_sdk.models.dashboard import (
    DataSourceRef,
    Threshold,
    ThresholdsMode,
    VariableRefresh,
)

DASHBOARD_DIRECTORY = Path(__file__).parent / "dashboards"
PROMETHEUS = DataSourceRef(type_val="prometheus", uid="prometheus")

# Workers also count events, but recount some after a crash. `serve` counts each exactly once.
SERVE_JOB = 'job="hubbub"'
ALL_JOBS = 'job=~"hubbub|hubbub-workers"'
SELECTED_COMMUNITIES = f'{SERVE_JOB}, community=~"$community"'
POST_SERIES = f'hubbub_events_total{{{SELECTED_COMMUNITIES}, kind="post"}}'
ROOM_LEGEND = "{{community}} {{room}}"


def format_rate(series: str) -> str:
    return f"rate({series}[$__rate_interval])"


def make_stat_panel(
    title: str, query: str, unit: str = "short", colours: tuple[str, str] | None = None
):
    """Return a single-value panel for `query`. `colours` are for values below 1, and from 1 up."""
    low_colour, high_colour = colours or ("text", "text")
    steps = [Threshold(value=None, color=low_colour), Threshold(value=1, color=high_colour)]
    return (
        stat.Panel()
        .title(title)
        .datasource(PROMETHEUS)
        .with_target(prometheus.Dataquery().ref_id("A").expr(query).instant())
        .unit(unit)
        .color_mode(BigValueColorMode.VALUE)
        .thresholds(dashboard.ThresholdsConfig().mode(ThresholdsMode.ABSOLUTE).steps(steps))
        .span(6)
        .height(4)
    )


def make_time_series_panel(
    title: str,
    description: str,
    queries: dict[str, str],
    unit: str = "short",
    stacked: bool = False,
):
    """Return a time series panel. `queries` maps each legend format to its PromQL query."""
    panel = timeseries.Panel().title(title).description(description).datasource(PROMETHEUS)
    for ref_id, (legend, query) in zip("ABC", queries.items(), strict=False):
        panel.with_target(prometheus.Dataquery().ref_id(ref_id).expr(query).legend_format(legend))
    if stacked:
        panel.stacking(common.StackingConfig().mode(StackingMode.NORMAL)).fill_opacity(30)
    return panel.unit(unit).min(0).span(12).height(8)


def make_dashboard(title: str, uid: str, panels: list) -> dashboard.Dashboard:
    """Return a dashboard builder with `panels`, whose ids count from 1."""
    builder = (
        dashboard.Dashboard(title).uid(uid).tags(["hubbub"]).refresh("10s").time("now-1h", "now")
    )
    for panel_id, panel in enumerate(panels, 1):
        builder.with_panel(panel.id(panel_id))
    return builder


def build_activity_dashboard() -> dashboard.Dashboard:
    conversation_rate = format_rate(f"hubbub_conversations_total{{{SELECTED_COMMUNITIES}}}")
    groups = f'hubbub_groups{{{SELECTED_COMMUNITIES}, method="replies"}}'
    alerts = f"hubbub_alerts_total{{{SERVE_JOB}}}"
    other_event_rate = format_rate(POST_SERIES.replace("kind=", "kind!="))
    topic_shares = f"hubbub_topic_share_ratio{{{SELECTED_COMMUNITIES}}}"
    panels = [
        make_stat_panel("Posts a minute", f"60 * sum({format_rate(POST_SERIES)})"),
        make_stat_panel(
            "Active rooms", f"sum(sum by (community, room) ({format_rate(POST_SERIES)}) > bool 0)"
        ),
        make_stat_panel("Live conversations", f"sum({groups})"),
        make_stat_panel(
            "Open alerts", f"sum(hubbub_open_alerts{{{SERVE_JOB}}})", colours=("green", "orange")
        ),
        make_time_series_panel(
            "Posts a minute, by room",
            "The ten busiest rooms.",
            {ROOM_LEGEND: f"60 * topk(10, sum by (community, room) ({format_rate(POST_SERIES)}))"},
            stacked=True,
        ),
        make_time_series_panel(
            "Other events a minute",
            "Joins, leaves, edits and bans.",
            {"{{kind}}": f"60 * sum by (kind) ({other_event_rate})"},
        ),
        make_time_series_panel(
            "Live conversations, by room",
            "Conversations of two or more people.",
            {ROOM_LEGEND: f"topk(10, {groups})"},
            stacked=True,
        ),
        make_time_series_panel(
            "Conversations started a minute",
            "Posts that reply to nothing.",
            {ROOM_LEGEND: f"60 * topk(10, {conversation_rate})"},
        ),
        make_time_series_panel(
            "Topic shares",
            "The largest topics, by number. The console and `hubbub topics` give their words.",
            {"{{community}} topic {{topic}}": topic_shares},
            "percentunit",
            stacked=True,
        ),
        make_time_series_panel(
            "Alerts opened in the last hour",
            "In all communities.",
            # A kind's series begins with its first alert, which `increase` would not count.
            {
                "{{kind}} ({{severity}})": f"({alerts} unless {alerts} offset 1h)"
                f" or round(increase({alerts}[1h]))"
            },
            stacked=True,
        ),
    ]
    community_variable = (
        dashboard.QueryVariable("community")
        .label("Community")
        .datasource(PROMETHEUS)
        .query(f"label_values(hubbub_events_total{{{SERVE_JOB}}}, community)")
        .refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
        .multi(True)
        .include_all(True)
        .all_value(".+")
    )
    return make_dashboard("hubbub: community activity", "hubbub-activity", panels).with_variable(
        community_variable
    )


def build_pipeline_dashboard() -> dashboard.Dashboard:
    def format_delay_quantile(quantile: float) -> str:
        buckets = format_rate(f"hubbub_result_delay_seconds_bucket{{{SERVE_JOB}}}")
        return f"histogram_quantile({quantile}, sum by (le) ({buckets}))"

    def format_total_rate(metric: str) -> str:
        return f"sum({format_rate(f'{metric}{{{SERVE_JOB}}}')})"

    health_colours = "red", "green"
    panels = [
        make_stat_panel(
            "Ready", f"min(hubbub_ready{{{SERVE_JOB}}})", "bool_yes_no", health_colours
        ),
        make_stat_panel("Processes up", f"sum(up{{{ALL_JOBS}}})", colours=health_colours),
        make_stat_panel(
            "Sources down",
            f"sum(1 - hubbub_source_connected{{{SERVE_JOB}}})",
            colours=("green", "red"),
        ),
        make_stat_panel("Events a second", format_total_rate("hubbub_events_total")),
        make_time_series_panel(
            "Events a second",
            "What the sources read should come out as accepted, but for repeats.",
            {
                "read by sources": format_total_rate("hubbub_source_events_total"),
                "accepted": format_total_rate("hubbub_events_total"),
                "rejected": format_total_rate("hubbub_rejected_lines_total"),
            },
        ),
        make_time_series_panel(
            "From post to result",
            "Measured from the post's own stamp, so it includes the platform's delay.",
            {"median": format_delay_quantile(0.5), "99th percentile": format_delay_quantile(0.99)},
            "s",
        ),
        make_time_series_panel(
            "Time since each source's last event",
            "A quiet room and a blind source both rise here. Sources down tells them apart.",
            {"{{source}}": f"hubbub_source_last_event_age_seconds{{{SERVE_JOB}}}"},
            "s",
        ),
        make_time_series_panel(
            "Consumer lag",
            "Kafka records that wait for the workers or the recorder. Empty without Kafka.",
            {"{{topic}}": f"sum by (topic) (hubbub_consumer_lag_records{{{ALL_JOBS}}})"},
        ),
        make_time_series_panel(
            "Snapshot age",
            "How much a restart would rerun. It should fall to 0 about every 30 s.",
            {"{{instance}}": f"max by (instance) (hubbub_snapshot_age_seconds{{{ALL_JOBS}}})"},
            "s",
        ),
        make_time_series_panel(
            "Deliveries",
            "Alerts to webhooks, Slack and Discord. Empty without a destination.",
            {
                "{{destination}} waiting": f"hubbub_deliveries_waiting{{{SERVE_JOB}}}",
                "{{destination}} {{outcome}} in 5 minutes": (
                    f"increase(hubbub_deliveries_total{{{SERVE_JOB}}}[5m])"
                ),
            },
        ),
        make_time_series_panel(
            "CPU",
            "One community is limited to one core.",
            {"{{instance}}": format_rate(f"process_cpu_seconds_total{{{ALL_JOBS}}}")},
            "percentunit",
        ),
        make_time_series_panel(
            "Memory",
            "It levels off once the tables have reached their caps.",
            {"{{instance}}": f"process_resident_memory_bytes{{{ALL_JOBS}}}"},
            "bytes",
        ),
    ]
    return make_dashboard("hubbub: pipeline health", "hubbub-pipeline", panels)


def render_dashboards() -> dict[str, str]:
    """Return each dashboard's JSON document by file name."""
    builders = {
        "activity.json": build_activity_dashboard(),
        "pipeline.json": build_pipeline_dashboard(),
    }
    encoder = JSONEncoder(sort_keys=True, indent=2)
    return {
        file_name: f"{encoder.encode(builder.build())}\n" for file_name, builder in builders.items()
    }


if __name__ == "__main__":
    for file_name, document in render_dashboards().items():
        (DASHBOARD_DIRECTORY / file_name).write_text(document)
