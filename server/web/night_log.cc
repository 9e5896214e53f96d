#include "server/web/night_log.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "pipeline/photometry/field_calibration.h"
#include "pipeline/products/table_csv.h"
#include "server/web/troubles.h"

namespace nightjar::web {
namespace {

std::string Number(double value, int digits = 6) {
  return std::isfinite(value) ? fmt::format("{:.{}g}", value, digits) : "";
}

std::string Time(std::optional<absl::Time> time) {
  return time ? absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", *time, absl::UTCTimeZone()) : "";
}

// Every log begins with these, so that a script can count on their places. Other figures come after them.
constexpr std::array kFixedColumns = {
    "received_utc", "start_utc",    "frame",       "file",        "observation",  "detector",
    "target",       "filter",       "status",      "reason",      "exposure_s",   "sky_adu_s",
    "noise_adu_s",  "stars",        "fwhm_px",     "ellipticity", "transparency", "shift_x_px",
    "shift_y_px",   "rotation_deg", "depth_adu_s", "depth_mag",   "latency_s",    "warnings"};

// "sky_adu_s"
std::string ColumnOf(const Figure& figure) {
  std::string column(figure.name);
  if (!figure.unit.empty()) column.append("_").append(figure.unit);
  return absl::AsciiStrToLower(absl::StrReplaceAll(column, {{"/", "_"}, {" ", "_"}, {",", "_"}}));
}

std::string CellsOf(const std::vector<std::string>& columns, const FrameView& frame,
                    const ObservationView& view) {
  const FrameResult& result = frame.result;
  std::map<std::string, std::string> cells = {
      {"received_utc", Time(frame.received)},
      {"start_utc", Time(frame.start)},
      {"frame", CsvText(result.id)},
      {"file", CsvText(frame.path)},
      {"observation", CsvText(view.id)},
      {"detector", CsvText(frame.detector)},
      {"target", CsvText(view.target)},
      {"filter", CsvText(view.filter)},
      {"status", OutcomeOf(result)},
      {"reason", CsvText(result.reason)},
      {"exposure_s", Number(frame.exposure.value_or(NAN))},
      {"depth_mag", Number(photometry::MagnitudeOf(result.stack_depth, frame.zero_point))},
      {"latency_s", Number(frame.latency.total > 0 ? frame.latency.total : NAN)},
      {"warnings", CsvText(fmt::format("{}", fmt::join(result.warnings, "; ")))}};
  for (const Figure& figure : frame.figures())
    cells.emplace(ColumnOf(figure), Number(figure.Of(result), std::max(6, 3 + figure.plot.decimals)));
  std::string row;
  for (const std::string& column : columns) row.append(cells[column]).append(",");
  row.pop_back();
  return row;
}

}  // namespace

NightLog::NightLog() : columns_(kFixedColumns.begin(), kFixedColumns.end()) {}

void NightLog::Add(const std::vector<FrameView>& frames, const ObservationView& observation) {
  for (const Figure& figure : observation.kind ? observation.kind->figures : std::span<const Figure>()) {
    if (std::ranges::count(columns_, ColumnOf(figure)) == 0) columns_.push_back(ColumnOf(figure));
  }
  for (const FrameView& frame : frames)
    rows_.emplace(frame.received, Row{CellsOf(columns_, frame, observation), columns_.size()});
}

std::string NightLog::Csv() const {
  std::string log = fmt::format("{}\r\n", fmt::join(columns_, ","));
  for (const auto& [time, row] : rows_)
    log.append(row.text).append(columns_.size() - row.cells, ',').append("\r\n");
  return log;
}

}  // namespace nightjar::web
