#include "server/web/night_log.h"

#include <fmt/format.h>

#include <map>

#include "server/insight/notes.h"
#include "server/web/troubles.h"

namespace nightjar::web {
namespace {

// Quoted, and after an apostrophe where a spreadsheet would take it for a formula.
std::string Text(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  const bool formula =
      first != std::string_view::npos && std::string_view("=+-@").find(text[first]) != std::string_view::npos;
  std::string cell = formula ? "\"'" : "\"";
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char letter = static_cast<unsigned char>(text[i]) < ' ' ? ' ' : text[i];
    cell.append(letter == '"' ? 2 : 1, letter);
    // Where the list separator is a semicolon, a spreadsheet begins a cell after one, quotes or not.
    if (letter == ';' && i + 1 < text.size() &&
        std::string_view("=+-@\"").find(text[i + 1]) != std::string_view::npos) {
      cell += '\'';
    }
  }
  return cell + '"';
}

std::string Number(double value) {
  return std::isfinite(value) ? fmt::format("{:.6g}", value) : "";
}

std::string Time(std::optional<absl::Time> time) {
  return time ? absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", *time, absl::UTCTimeZone()) : "";
}

constexpr std::string_view kColumns =
    "received_utc,start_utc,frame,file,observation,detector,target,filter,status,reason,exposure_s,sky_adu_s,"
    "noise_adu_s,stars,fwhm_px,ellipticity,transparency,shift_x_px,shift_y_px,rotation_deg,depth_adu_s,"
    "depth_mag,latency_s,warnings\r\n";

std::string Row(const FrameView& frame, const ObservationView& view, double zero_point) {
  const FrameResult& result = frame.result;
  const Quality& quality = result.quality;
  const auto placed = [&](double value) {
    return Number(result.registration.method == RegisteredBy::kNothing ? NAN : value);
  };
  const std::array cells = {
      Time(frame.received),
      Time(frame.start),
      Text(result.id),
      Text(frame.path),
      Text(view.id),
      Text(frame.detector),
      Text(view.target),
      Text(view.filter),
      std::string(OutcomeOf(result)),
      Text(result.reason),
      Number(frame.exposure.value_or(NAN)),
      Number(quality.sky_level),
      Number(quality.sky_noise),
      Number(std::isnan(quality.sky_noise) ? NAN : static_cast<double>(quality.star_count)),
      Number(quality.fwhm),
      Number(quality.ellipticity),
      Number(quality.transparency),
      placed(result.registration.shift.x),
      placed(result.registration.shift.y),
      placed(result.registration.rotation),
      Number(result.stack_depth),
      Number(photometry::MagnitudeOf(result.stack_depth, zero_point)),
      Number(frame.latency.total > 0 ? frame.latency.total : NAN),
      Text(fmt::format("{}", fmt::join(result.warnings, "; ")))};
  return fmt::format("{}\r\n", fmt::join(cells, ","));
}

}  // namespace

std::string NightLog(const std::vector<std::shared_ptr<ObservationHost>>& hosts,
                     const std::vector<FrameView>& loose) {
  std::multimap<absl::Time, std::string> rows;
  for (const FrameView& frame : loose) rows.emplace(frame.received, Row(frame, {}, NAN));
  for (const auto& host : hosts) {
    const ObservationView view = host->View();
    const double zero_point = insight::ZeroPointOf(*host, insight::ReadCalibration(*host));
    for (const FrameView& frame : host->Frames()) rows.emplace(frame.received, Row(frame, view, zero_point));
  }
  std::string log(kColumns);
  for (const auto& [time, row] : rows) log += row;
  return log;
}

}  // namespace nightjar::web
