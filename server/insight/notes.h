// What the observer has said about an observation, kept in its notes so that it survives a restart.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "pipeline/base/status.h"
#include "pipeline/photometry/calibrated_header.h"
#include "pipeline/photometry/marks.h"
#include "server/observations/observation_host.h"

namespace nightjar::insight {

using photometry::Mark;

absl::Status CheckNameAndGoal(const std::string& name, double goal);

// The number of the mark that has this name, or else the next, while there is room for one more.
template <class AnyMark>
absl::StatusOr<int> NumberForMark(const std::map<int, AnyMark>& marks, const std::string& name) {
  constexpr std::size_t kMostMarks = 16;
  for (const auto& [number, mark] : marks) {
    if (mark.name == name) return number;
  }
  if (marks.size() >= kMostMarks)
    return absl::ResourceExhaustedError(fmt::format("an observation may have {} targets", kMostMarks));
  return marks.empty() ? 0 : marks.rbegin()->first + 1;
}

// In the order of marking.
std::vector<Mark> ReadMarks(const ObservationHost& host);
// Replaces a mark of the same name. The caller lets only one change run at a time.
absl::Status WriteMark(ObservationHost& host, const Mark& mark);
absl::Status RemoveMark(ObservationHost& host, const std::string& name);

photometry::FieldCalibration ReadCalibration(const ObservationHost& host);
absl::Status WriteCalibration(ObservationHost& host, const photometry::FieldCalibration& calibration);

// The WCS that the frames' headers give the stack, also while the live one is off the device.
inline std::optional<Wcs> HeaderWcs(const ObservationView& view) {
  return photometry::HeaderWcs(view.live.wcs ? view.live : view.stack);
}

// The same with the observer's corrections.
inline std::optional<Wcs> WcsOf(const ObservationHost& host, const ObservationView& view) {
  return ReadCalibration(host).Correct(HeaderWcs(view));
}

}  // namespace nightjar::insight
