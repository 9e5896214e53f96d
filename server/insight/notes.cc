#include "server/insight/notes.h"

#include <map>

#include "pipeline/base/status.h"

namespace nightjar::insight {

std::vector<Mark> ReadMarks(const ObservationHost& host) {
  std::vector<Mark> marks;
  for (auto& [order, mark] : photometry::MarksIn(host.notes())) marks.push_back(std::move(mark));
  return marks;
}

absl::Status WriteMark(ObservationHost& host, const Mark& mark) {
  constexpr std::size_t kMostMarks = 16;
  const std::map<int, Mark> marks = photometry::MarksIn(host.notes());
  int order = marks.empty() ? 0 : marks.rbegin()->first + 1;
  for (const auto& [other_order, other] : marks) {
    if (other.name == mark.name) order = other_order;
  }
  if (!marks.contains(order) && marks.size() >= kMostMarks) {
    return absl::ResourceExhaustedError(fmt::format("an observation may have {} targets", kMostMarks));
  }
  return host.SetNote(photometry::KeyOfMark(mark.name), photometry::NoteOfMark(mark, order));
}

absl::Status RemoveMark(ObservationHost& host, const std::string& name) {
  const std::string key = photometry::KeyOfMark(name);
  return host.notes().contains(key) ? host.SetNote(key, std::nullopt) : absl::OkStatus();
}

photometry::FieldCalibration ReadCalibration(const ObservationHost& host) {
  return photometry::FieldCalibration::FromNotes(host.notes());
}

absl::Status WriteCalibration(ObservationHost& host, const photometry::FieldCalibration& calibration) {
  for (const auto& [key, value] : calibration.ToNotes()) NIGHTJAR_RETURN_IF_ERROR(host.SetNote(key, value));
  return absl::OkStatus();
}

}  // namespace nightjar::insight
