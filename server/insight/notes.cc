// The stored forms, with fields between blanks:
//   target/NAME   ORDER GOAL stack X Y, or ORDER GOAL sky RA DEC
//   zero_point    MAGNITUDE
//   known_stars   X Y RA DEC, for each star
#include "server/insight/notes.h"

#include <map>
#include <sstream>

#include "pipeline/base/status.h"

namespace nightjar::insight {
namespace {

constexpr std::string_view kTargetPrefix = "target/";
constexpr const char *kZeroPoint = "zero_point", *kKnownStars = "known_stars";

std::string KeyOf(const std::string& name) {
  return fmt::format("{}{}", kTargetPrefix, name);
}

std::map<int, Mark> MarksByOrder(const ObservationHost& host) {
  std::map<int, Mark> marks;
  for (const auto& [key, value] : host.Notes()) {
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

// Where the product's pixel (0, 0) is in stack coordinates.
Point OriginOf(const Product& stack) {
  Point origin;
  for (const Keyword& keyword : stack.keywords) {
    const auto* offset = std::get_if<double>(&keyword.value);
    if (offset && keyword.name == "LTV1") origin.x = -*offset;
    if (offset && keyword.name == "LTV2") origin.y = -*offset;
  }
  return origin;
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
  return host.Notes().contains(KeyOf(name)) ? host.SetNote(KeyOf(name), std::nullopt) : absl::OkStatus();
}

photometry::FieldCalibration ReadCalibration(const ObservationHost& host) {
  std::map<std::string, std::string> notes = host.Notes();
  double zero_point = NAN;
  if (double stored = 0; std::istringstream(notes[kZeroPoint]) >> stored) zero_point = stored;
  std::vector<photometry::FieldCalibration::KnownStar> stars;
  std::istringstream text(notes[kKnownStars]);
  for (photometry::FieldCalibration::KnownStar star;
       text >> star.pixel.x >> star.pixel.y >> star.position.ra >> star.position.dec;) {
    stars.push_back(star);
  }
  return {zero_point, std::move(stars)};
}

absl::Status WriteCalibration(ObservationHost& host, const photometry::FieldCalibration& calibration) {
  if (std::isfinite(calibration.zero_point())) {
    NIGHTJAR_RETURN_IF_ERROR(host.SetNote(kZeroPoint, fmt::format("{}", calibration.zero_point())));
  }
  std::string stars;
  for (const auto& star : calibration.stars()) {
    stars += fmt::format("{} {} {} {}\n", star.pixel.x, star.pixel.y, star.position.ra, star.position.dec);
  }
  return stars.empty() ? absl::OkStatus() : host.SetNote(kKnownStars, stars);
}

double ZeroPointOf(const ObservationHost& host, const photometry::FieldCalibration& calibration) {
  if (std::isfinite(calibration.zero_point())) return calibration.zero_point();
  const std::optional<Recipe> recipe = host.recipe();
  return recipe && recipe->zero_point > 0 ? recipe->zero_point : NAN;
}

void ApplyCalibration(const ObservationHost& host, Product& stack) {
  const photometry::FieldCalibration calibration = ReadCalibration(host);
  if (std::isfinite(calibration.zero_point())) {
    std::erase_if(stack.keywords, [](const Keyword& keyword) { return keyword.name == "MAGZERO"; });
    stack.keywords.push_back(
        {"MAGZERO", calibration.zero_point(), "[mag] of 1 ADU/s, from a star of the field"});
  }
  std::optional<Wcs> wcs = calibration.Correct(HeaderWcs(host.View()));
  if (calibration.stars().empty() || !wcs) return;
  const Point origin = OriginOf(stack);
  wcs->to_plane = wcs->to_plane.After(Affine::Shift(origin.x, origin.y));
  stack.wcs = wcs;
  stack.history.push_back("The WCS rests on star positions that the observer gave.");
}

}  // namespace nightjar::insight
