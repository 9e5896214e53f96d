// A mark is stored under target/NAME, as ORDER GOAL stack X Y, or ORDER GOAL sky RA DEC.
#include "server/insight/notes.h"

#include <map>
#include <sstream>

#include "pipeline/base/status.h"

namespace nightjar::insight {
namespace {

constexpr std::string_view kTargetPrefix = "target/";

std::string KeyOf(const std::string& name) {
  return fmt::format("{}{}", kTargetPrefix, name);
}

std::map<int, Mark> MarksByOrder(const ObservationHost& host) {
  std::map<int, Mark> marks;
  for (const auto& [key, value] : host.notes()) {
    if (!key.starts_with(kTargetPrefix)) continue;
    Mark mark{.name = key.substr(kTargetPrefix.size())};
    int order = 0;
    std::string kind;
    Point place;
    if (!(std::istringstream(value) >> order >> mark.goal >> kind >> place.x >> place.y)) continue;
    mark.place = place;
    if (kind == "sky") mark.place = SkyPosition{place.x, place.y};
    marks[order] = std::move(mark);
  }
  return marks;
}

}  // namespace

std::vector<Mark> ReadMarks(const ObservationHost& host) {
  std::vector<Mark> marks;
  for (auto& [order, mark] : MarksByOrder(host)) marks.push_back(std::move(mark));
  return marks;
}

absl::Status WriteMark(ObservationHost& host, const Mark& mark) {
  constexpr std::size_t kMostMarks = 16;
  const std::map<int, Mark> marks = MarksByOrder(host);
  int order = marks.empty() ? 0 : marks.rbegin()->first + 1;
  for (const auto& [other_order, other] : marks) {
    if (other.name == mark.name) order = other_order;
  }
  if (!marks.contains(order) && marks.size() >= kMostMarks) {
    return absl::ResourceExhaustedError(fmt::format("an observation may have {} targets", kMostMarks));
  }
  const auto* sky = std::get_if<SkyPosition>(&mark.place);
  const Point place = sky ? Point{sky->ra, sky->dec} : std::get<Point>(mark.place);
  return host.SetNote(KeyOf(mark.name), fmt::format("{} {} {} {} {}", order, mark.goal, sky ? "sky" : "stack",
                                                    place.x, place.y));
}

absl::Status RemoveMark(ObservationHost& host, const std::string& name) {
  return host.notes().contains(KeyOf(name)) ? host.SetNote(KeyOf(name), std::nullopt) : absl::OkStatus();
}

photometry::FieldCalibration ReadCalibration(const ObservationHost& host) {
  return photometry::FieldCalibration::FromNotes(host.notes());
}

absl::Status WriteCalibration(ObservationHost& host, const photometry::FieldCalibration& calibration) {
  for (const auto& [key, value] : calibration.ToNotes()) NIGHTJAR_RETURN_IF_ERROR(host.SetNote(key, value));
  return absl::OkStatus();
}

}  // namespace nightjar::insight
