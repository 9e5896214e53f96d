// A mark is stored under target/NAME, as NUMBER GOAL stack X Y, or NUMBER GOAL sky RA DEC.
#include "pipeline/photometry/marks.h"

#include <fmt/core.h>

#include <sstream>

#include "pipeline/photometry/field_calibration.h"

namespace nightjar::photometry {
namespace {

constexpr std::string_view kTargetPrefix = "target/";

}  // namespace

std::map<int, Mark> MarksIn(const Notes& notes) {
  std::map<int, Mark> marks;
  for (const auto& [key, value] : notes) {
    if (!key.starts_with(kTargetPrefix)) continue;
    Mark mark{.name = key.substr(kTargetPrefix.size())};
    int number = 0;
    std::string system;
    Point place;
    if (!(std::istringstream(value) >> number >> mark.goal >> system >> place.x >> place.y)) continue;
    mark.place = place;
    if (system == "sky") mark.place = SkyPosition{place.x, place.y};
    marks[number] = std::move(mark);
  }
  return marks;
}

std::string KeyOfMark(const std::string& name) {
  return fmt::format("{}{}", kTargetPrefix, name);
}

std::string NoteOfMark(const Mark& mark, int number) {
  const auto* sky = std::get_if<SkyPosition>(&mark.place);
  const Point place = sky ? Point{sky->ra, sky->dec} : std::get<Point>(mark.place);
  return fmt::format("{} {} {} {} {}", number, mark.goal, sky ? "sky" : "stack", place.x, place.y);
}

std::vector<std::string> NotesOfPixels(const Notes& notes) {
  std::vector<std::string> keys;
  for (const auto& [number, mark] : MarksIn(notes)) {
    if (std::holds_alternative<Point>(mark.place)) keys.push_back(KeyOfMark(mark.name));
  }
  const FieldCalibration positions(NAN, FieldCalibration::FromNotes(notes).stars());
  for (const auto& [key, value] : positions.ToNotes()) keys.push_back(key);
  return keys;
}

}  // namespace nightjar::photometry
