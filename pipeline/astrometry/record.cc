#include "pipeline/astrometry/record.h"

#include <fmt/core.h>

#include "pipeline/catalog/catalog.h"
#include "pipeline/results/solved_field.h"

namespace nightjar::astrometry {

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
  const auto miss = [&](Match match) {
    return OffsetInArcseconds(PositionOf(match.direction), solution.ToSky(match.measured.position));
  };
  add("ID", "", [](Match match) { return match.listed.id; });
  add("X", "pixel", [](Match match) { return match.measured.position.x; });
  add("Y", "pixel", [](Match match) { return match.measured.position.y; });
  add("RA", "deg", [](Match match) { return PositionOf(match.direction).ra; });
  add("DEC", "deg", [](Match match) { return PositionOf(match.direction).dec; });
  add("RESIDUAL_EAST", "arcsec", [&](Match match) { return static_cast<float>(miss(match).x); });
  add("RESIDUAL_NORTH", "arcsec", [&](Match match) { return static_cast<float>(miss(match).y); });
  add("MAG", "mag", [](Match match) { return match.listed.magnitude; });
  add("MAG_ERROR", "mag", [](Match match) { return match.listed.magnitude_error; });
  add("COLOUR", "mag", [](Match match) { return match.listed.colour; });
  add("FLUX", "", [](Match match) { return static_cast<float>(match.measured.flux); });
  add("FLUX_ERROR", "", [](Match match) { return static_cast<float>(match.measured.flux_error); });
  add("FLAGS", "", [](Match match) { return std::int32_t{match.measured.photometric ? 0 : 1}; });
  return table;
}

std::string DoubtAbout(const Solution& solution) {
  constexpr double kMostCornerError = 1, kMostResidual = 2;  // pixels
  if (solution.corner_error > kMostCornerError) {
    return fmt::format(
        "the WCS rests on {} stars that leave its corners uncertain by {:.1f} px: use a deeper or wider "
        "catalogue",
        solution.matches.size(), solution.corner_error);
  }
  // Seeing, and the motions of an old catalogue's stars, can explain an arcsecond.
  if (solution.residual > std::max(kMostResidual * solution.scale(), 1.0)) {
    return fmt::format(
        "the WCS misses its stars by {:.1f} px: for more distortion, raise astrometry.max_order or use a "
        "deeper "
        "catalogue",
        solution.residual / solution.scale());
  }
  return {};
}

}  // namespace nightjar::astrometry
