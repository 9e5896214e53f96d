#include "client/cli/batch/condition_plots.h"

#include <fmt/core.h>

#include <algorithm>

#include "absl/time/time.h"
#include "client/cli/batch/html.h"

namespace nightjar::cli {
namespace {

// In the SVG's units.
constexpr double kLeft = 52, kRight = 292, kTop = 10, kBottom = 95;

struct Axis {
  double low = INFINITY, high = -INFINITY;

  void Include(double value) { low = std::min(low, value), high = std::max(high, value); }
  double Place(double value, double from, double to) const {
    return from + (to - from) * (high > low ? (value - low) / (high - low) : 0.5);
  }
};

struct Dot {
  double time, value;
  const v1::FrameResult* frame;
};

std::string Label(double x, double y, const char* anchor, const std::string& text) {
  return fmt::format(R"(<text x="{}" y="{}" text-anchor="{}">{}</text>)", x, y, anchor, text);
}

std::string PlotOf(const Figure& figure, std::span<const v1::FrameResult* const> frames, bool timed) {
  std::vector<Dot> dots;
  Axis times, values;
  for (std::size_t k = 0; k < frames.size(); ++k) {
    const google::protobuf::Timestamp& start = frames[k]->start();
    const double time =
        timed ? static_cast<double>(start.seconds()) + 1e-9 * start.nanos() : static_cast<double>(k + 1);
    times.Include(time);
    const auto value = frames[k]->figures().find(std::string(figure.name));
    if (value == frames[k]->figures().end()) continue;
    dots.push_back({time, value->second, frames[k]});
    values.Include(value->second);
  }
  if (dots.empty()) return "";
  if (figure.plot.low != figure.plot.high) values.Include(figure.plot.low), values.Include(figure.plot.high);

  const auto time_label = [&](double time) {
    return timed ? absl::FormatTime("%m-%d %H:%M:%S", absl::UnixEpoch() + absl::Seconds(time),
                                    absl::UTCTimeZone())
                 : fmt::format("frame {}", time);
  };
  std::string svg = fmt::format(R"(<path d="M{0},{1}V{2}H{3}"/>)", kLeft - 5, kTop, kBottom + 5, kRight);
  svg += Label(kLeft - 8, kTop + 4, "end", fmt::format("{:.4g}", values.high)) +
         Label(kLeft - 8, kBottom + 4, "end", fmt::format("{:.4g}", values.low));
  svg += Label(kLeft, kBottom + 18, "start", time_label(times.low)) +
         Label(kRight, kBottom + 18, "end", time_label(times.high) + (timed ? " UT" : ""));
  for (const Dot& dot : dots) {
    svg += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="3"{}><title>{}: {:.4g}</title></circle>)",
                       times.Place(dot.time, kLeft, kRight), values.Place(dot.value, kBottom, kTop),
                       dot.frame->status() == v1::FRAME_STATUS_STACKED ? "" : R"( class="lost")",
                       Escaped(dot.frame->path()), dot.value);
  }
  return fmt::format(
      R"(<figure title="{}"><figcaption>{}{}{}</figcaption><svg viewBox="0 0 300 120" role="img">{}</svg></figure>)",
      Escaped(std::string(figure.sentence)), figure.name, figure.unit.empty() ? "" : ", ", figure.unit, svg);
}

}  // namespace

std::string ConditionPlots(std::span<const Figure> figures, std::span<const v1::FrameResult* const> frames) {
  const bool timed = std::all_of(frames.begin(), frames.end(),
                                 [](const v1::FrameResult* frame) { return frame->has_start(); });
  std::string html;
  for (const Figure& figure : figures) {
    if (!figure.plot.title.empty()) html += PlotOf(figure, frames, timed);
  }
  return html;
}

}  // namespace nightjar::cli
