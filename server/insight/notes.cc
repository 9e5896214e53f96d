#include "server/insight/notes.h"

#include <map>

#include "pipeline/base/status.h"

namespace nightjar::insight {

absl::Status CheckNameAndGoal(const std::string& name, double goal) {
  constexpr std::size_t kLongestName = 64;
  if (name.empty() || name.size() > kLongestName)
    return BadInput("a target's name must have 1 to {} bytes", kLongestName);
  if (!(goal >= 1 && goal <= 1e6))
    return BadInput("the signal-to-noise ratio wanted must be from 1 to 1000000, not {}", goal);
  return absl::OkStatus();
}

std::vector<Mark> ReadMarks(const ObservationHost& host) {
  std::vector<Mark> marks;
  for (auto& [order, mark] : photometry::MarksIn(host.notes())) marks.push_back(std::move(mark));
  return marks;
}

absl::Status WriteMark(ObservationHost& host, const Mark& mark) {
  NIGHTJAR_ASSIGN_OR_RETURN(const int order, NumberForMark(photometry::MarksIn(host.notes()), mark.name));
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
  NoteChanges changes;
  for (const auto& [key, value] : ReadCalibration(host).ToNotes()) changes[key] = std::nullopt;
  for (const auto& [key, value] : calibration.ToNotes()) changes[key] = value;
  return host.SetNotes(std::move(changes));
}

}  // namespace nightjar::insight
