#include "pipeline/astrometry/record.h"

#include <fmt/core.h>

#include <algorithm>

#include "pipeline/catalog/catalog.h"
#include "pipeline/results/solved_field.h"

namespace nightjar::astrometry {
namespace {

// Arcseconds east and north.
Point MissOf(const Solution& solution, const MatchedStar& match) {
  return OffsetInArcseconds(PositionOf(match.direction), solution.ToSky(match.measured.position));
}

// The part of the residual that neighbours share, in arcseconds. Centroids and motions add nothing to it, and
// a distortion that was not fitted does.
double SharedResidual(const Solution& solution) {
  const std::vector<MatchedStar>& matches = solution.matches;
  double sum = 0;
  for (const MatchedStar& match : matches) {
    const auto apart = [&](const MatchedStar& other) {
      return &other == &match ? INFINITY : -other.direction.Dot(match.direction);
    };
    const Point own = MissOf(solution, match),
                near = MissOf(solution, *std::ranges::min_element(matches, {}, apart));
    sum += own.x * near.x + own.y * near.y;
  }
  return std::sqrt(std::max(sum, 0.0) / static_cast<double>(matches.size()));
}

}  // namespace

SolvedField Summarise(const Solution& solution, Point centre) {
  return DescribeField(solution.wcs, solution.Undistorted(centre), solution.stars, solution.residual);
}

std::vector<Keyword> EvidenceKeywords(const StarCatalog& catalog, const Solution& solution) {
  std::vector<Keyword> keywords = SolvedKeywords({.stars = solution.stars, .residual = solution.residual});
  keywords.push_back({"WCSCAT", catalog.name(), "star catalogue"});
  keywords.push_back(
      {"WCSODDS", std::round(solution.log10_odds), "log10 of the odds against a chance match"});
  return keywords;
}

TableExtension MatchesTable(const StarCatalog& catalog, const Solution& solution) {
  TableExtension table{"MATCHES", {}, {{"BAND", catalog.bands().magnitude, "of MAG"}}};
  if (!catalog.bands().colour.empty())
    table.keywords.push_back({"COLOUR", catalog.bands().colour, "of COLOUR"});
  const auto add = [&](const char* name, const char* unit, const auto& value_of) {
    std::vector<std::remove_cvref_t<decltype(value_of(MatchedStar()))>> values;
    for (const MatchedStar& match : solution.matches) values.push_back(value_of(match));
    table.columns.push_back({name, unit, std::move(values)});
  };
  using Match = const MatchedStar&;
  add("ID", "", [](Match match) { return match.listed.id; });
  add("X", "pixel", [](Match match) { return match.measured.position.x; });
  add("Y", "pixel", [](Match match) { return match.measured.position.y; });
  add("RA", "deg", [](Match match) { return PositionOf(match.direction).ra; });
  add("DEC", "deg", [](Match match) { return PositionOf(match.direction).dec; });
  add("RESIDUAL_EAST", "arcsec", [&](Match match) { return static_cast<float>(MissOf(solution, match).x); });
  add("RESIDUAL_NORTH", "arcsec", [&](Match match) { return static_cast<float>(MissOf(solution, match).y); });
  add("MAG", "mag", [](Match match) { return match.listed.magnitude; });
  add("MAG_ERROR", "mag", [](Match match) { return match.listed.magnitude_error; });
  add("COLOUR", "mag", [](Match match) { return match.listed.colour; });
  add("FLUX", "", [](Match match) { return static_cast<float>(match.measured.flux); });
  add("FLUX_ERROR", "", [](Match match) { return static_cast<float>(match.measured.flux_error); });
  add("FLAGS", "", [](Match match) { return std::int32_t{match.measured.photometric ? 0 : 1}; });
  return table;
}

std::string DoubtAbout(const Solution& solution) {
  constexpr double kMostCornerError = 1, kMostResidual = 2, kMostShared = 0.3;  // pixels
  if (solution.corner_error > kMostCornerError) {
    return fmt::format(
        "the WCS rests on {} stars that leave its corners uncertain by {:.1f} px: use a deeper or wider "
        "catalogue",
        solution.matches.size(), solution.corner_error);
  }
  const bool distorted =
      solution.matches.size() >= 20 &&
      SharedResidual(solution) > std::max(kMostShared * solution.scale(), 0.7 * solution.residual);
  // Seeing, and the motions of an old catalogue's stars, can explain an arcsecond.
  if (distorted || solution.residual > std::max(kMostResidual * solution.scale(), 1.0)) {
    return fmt::format(
        "the WCS misses its stars by {:.1f} px: for more distortion, raise astrometry.max_order or use a "
        "deeper catalogue",
        solution.residual / solution.scale());
  }
  return {};
}

}  // namespace nightjar::astrometry
