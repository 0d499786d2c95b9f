import io

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

import ssescope
from ssescope import plots
from tests.support import wire
from tests.support.commands import ROOT, SAMPLE

matplotlib.use("Agg")
every_plot = pytest.mark.parametrize("plot", [getattr(plots, name) for name in plots.__all__])
pytestmark = pytest.mark.filterwarnings("error", "ignore:Glyph .* missing")


@pytest.fixture(scope="module")
def day():
    return ssescope.load(ROOT / "samples" / "agent-day.jsonl.gz")


@pytest.fixture(scope="module")
def crowded(crowd):
    return ssescope.load(crowd)


def drawn(plot, source, **options):
    ax = Figure((9, 8), layout="constrained").subplots()
    assert plot(source, ax=ax, **options) is ax
    ax.figure.savefig(io.BytesIO(), dpi=40)
    return ax


def texts(ax):
    return [text.get_text() for text in ax.findobj(Text) if text.get_text()]


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@every_plot
def test_a_plot_keeps_to_its_axes(plot, day):
    style = dict(matplotlib.rcParams)
    assert drawn(plot, day).has_data()
    assert dict(matplotlib.rcParams) == style
    assert plt.get_fignums() == []


@every_plot
def test_a_plot_makes_its_own_figure_for_one_stream(plot, day):
    ax = plot(next(iter(day)))
    ax.figure.canvas.draw()
    assert ax.has_data()
    assert plt.get_fignums() == [ax.figure.number]
    plt.close(ax.figure)


@every_plot
def test_a_plot_says_why_it_is_empty(plot, write, untimed):
    sources = [write()] if plot is plots.usage else [write(), untimed]
    for source in sources:
        [reason] = texts(drawn(plot, ssescope.load(source)))
        assert reason.startswith("No ")


@every_plot
def test_ten_thousand_streams_stay_readable(plot, crowded):
    ax = drawn(plot, crowded)
    assert len(ax.get_yticks()) <= 30
    assert len(ax.get_children()) < 200
    assert not ax.get_legend() or len(legend(ax)) <= 10
    assert " of " in ax.get_title("left") or "10,000 streams" in ax.get_title("left")


@every_plot
def test_captured_text_is_not_typeset(plot, hostile):
    labels = texts(drawn(plot, ssescope.load(hostile)))
    assert any("=_<img src=x" in label for label in labels)
    assert not any("\x1b" in label or "\u202e" in label for label in labels)


@every_plot
@pytest.mark.parametrize("name", ["$\\nope{$", "_hidden"])
def test_a_label_is_shown_as_it_is(plot, name, write):
    events = [wire.message_start(name), *wire.anthropic()[1:]]
    ax = drawn(plot, ssescope.load(write(wire.recorded(events, stream_id=name))))
    assert any(name in label for label in texts(ax))


def test_timeline_shows_each_phase_where_it_was(write):
    thinking = [wire.block_delta(0, "thinking_delta", thinking="Hm") for _ in range(2)]
    blocks = [wire.block_start(0, "thinking"), *thinking, wire.block_stop(0)]
    blocks += [*wire.text_block(1, "a", "b"), *wire.tool_block(2, "{", "}")]
    times = [1, 1, 2, 3, 3, 3, 4, 6, 6, 6, 46, 48, 48, 49, 49]
    ax = drawn(
        plots.timeline,
        ssescope.load(write(wire.recorded(wire.anthropic(*blocks, reason="tool_use"), times=times))),
    )
    assert legend(ax) == ["waiting", "reasoning", "text", "tool call", "stall", "arrival", "warning"]
    spans = [tuple(boxes.get_path().get_extents().intervalx) for boxes in ax.patches]
    assert spans == [(0, 49), (2, 3), (4, 6), (46, 48), (6, 46)]
    assert [tick[0, 0] for tick in ax.collections[0].get_segments()] == [2, 3, 4, 6, 46, 48]


def test_timeline_keeps_the_worst(day):
    ax = drawn(plots.timeline, day, limit=3)
    assert {label.get_text().rsplit(maxsplit=1)[0] for label in ax.get_yticklabels()} == {"failed", "cut off"}


def test_arrival_overlays_a_ramp_and_a_cliff():
    direct, relayed = (
        next(iter(ssescope.load(ROOT / "samples" / f"model-{side}.jsonl"))) for side in ("direct", "nginx")
    )
    ramp, cliff = (line.get_ydata() for line in drawn(plots.arrival, [direct, relayed]).lines)
    assert ramp[-1] == cliff[-1] == len(direct.text)
    assert np.diff(ramp).max() < len(direct.text) / 10
    assert np.diff(cliff).max() == len(direct.text)


def test_gaps_shows_a_lone_stall_and_gaps_of_zero(day):
    bars = drawn(plots.gaps, day, by="host").patches
    assert min(bar.get_x() for bar in bars) < 1e-4
    longest = max(bars, key=lambda bar: bar.get_x())
    assert longest.get_x() < day.streams.gap_max_s.max() < longest.get_x() * 1.34
    assert abs(longest.get_height()) > 0.04


def test_latency_gives_the_percentiles_that_the_streams_support(day):
    spread = day.totals.timing["ttft_s"]
    assert legend(drawn(plots.latency, day))[-2:] == [f"p50 {spread.p50:.2f} s", f"p95 {spread.p95:.2f} s"]


def test_latency_draws_no_percentile_over_a_time_without_calls(write):
    starts = [wire.START + day * 86_400 + second for day in (0, 9) for second in range(300)]
    streams = [wire.recorded(wire.chat(), wire.CHAT, stream_id=str(start), start=start) for start in starts]
    median = drawn(plots.latency, ssescope.load(write(*streams))).lines[1]
    np.testing.assert_array_equal(median.get_ydata()[::2], [0.5, np.nan, 0.5])


def test_usage_adds_up_and_keeps_waste_apart(day):
    bars = drawn(plots.usage, day).patches
    whole = sum(bar.get_width() for bar in bars if bar.get_height() > 0.3)
    kinds = ["input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens"]
    assert whole == day.streams[kinds].sum().sum()
    ax = drawn(plots.usage, day, measure="cost")
    wasted = sum(bar.get_width() for bar in ax.patches if bar.get_height() < 0.3)
    assert wasted == pytest.approx(sum(spend.cost_usd for spend in day.totals.waste.values()))
    assert "no known price" in texts(ax)


def test_a_wrong_call_says_what_is_wanted():
    with pytest.raises(TypeError, match=r"ssescope\.load"):
        plots.timeline(str(SAMPLE))
    with pytest.raises(ValueError, match="model, host"):
        plots.gaps(ssescope.load(SAMPLE), by="colour")
