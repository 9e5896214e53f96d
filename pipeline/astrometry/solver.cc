#include "pipeline/astrometry/solver.h"

#include <fmt/core.h>

#include <algorithm>

#include "pipeline/astrometry/fit.h"
#include "pipeline/astrometry/search.h"

namespace nightjar::astrometry {
namespace {

// Each of the catalogue's stars, the brightest first, takes the nearest of the image's if that is free.
std::vector<MatchedStar> MatchAll(const Field& field, std::span<const Reference> references,
                                  const Solution& solution) {
  StarList undistorted = field.stars;
  for (Star& star : undistorted.stars) star.position = solution.Undistorted(star.position);
  const StarReference image(std::move(undistorted), field.size);
  const TangentPlane plane(DirectionOf(solution.wcs.tangent_point));
  const Affine to_pixel = solution.wcs.to_plane.Inverse();
  const double radius = std::max(2.0, 4 * solution.residual / solution.scale());
  std::vector<bool> taken(field.stars.stars.size());
  std::vector<MatchedStar> matches;
  for (const Reference& reference : references) {
    const Point place = plane.Project(reference.direction);
    const Star* nearest =
        image.Nearest(to_pixel({place.x / kRadiansPerDegree, place.y / kRadiansPerDegree}), radius);
    if (!nearest) continue;
    const std::ptrdiff_t star = nearest - image.catalogue().stars.data();
    if (!taken[star]) matches.push_back({field.stars.stars[star], reference.listed, reference.direction});
    taken[star] = true;
  }
  return matches;
}

// From the bright stars that proved a solution to all that can be matched.
Solution Complete(const StarCatalog& catalog, const Field& field, const Proof& proof, int max_order) {
  constexpr int kMostRounds = 4;
  std::vector<Sighting> sightings;
  for (const MatchedStar& match : proof.matches)
    sightings.push_back({match.measured.position, match.direction});
  const std::vector<Reference> references = ReferencesFor(
      catalog, field, FitPlainCamera(sightings, field.centre()), 30 + field.stars.stars.size() * 2);
  Solution solution = FitSolution(field, proof.matches, max_order);
  std::size_t matched = 0;
  for (int round = 0; round < kMostRounds; ++round) {
    std::vector<MatchedStar> matches = MatchAll(field, references, solution);
    // It goes on while a better model reaches further into the corners.
    if (matches.size() <= std::max<std::size_t>(matched + matched / 100, 4)) break;
    matched = matches.size();
    solution = FitSolution(field, std::move(matches), max_order);
  }
  solution.log10_odds = proof.log_odds / std::numbers::ln10;
  return solution;
}

// In ever wider cones, each with about fifty stars to a field.
std::optional<Proof> SearchByHint(Search& search, const StarCatalog& catalog, const Field& field,
                                  const Hint& hint, Effort effort) {
  constexpr double kStarsInField = 50;
  if (!hint.centre) return std::nullopt;
  if (!(hint.scale > 0)) {
    for (const double radius : {2.0, 0.3, 12.0}) {
      if (auto proof = search.Near(*hint.centre, radius, 3000, effort)) return proof;
    }
    return std::nullopt;
  }
  for (const double radii : {2.0, 6.0}) {
    const double pixels = radii * field.radius();
    const double stars =
        kStarsInField * std::numbers::pi * pixels * pixels / static_cast<double>(field.size.area());
    // The first cone is so small that a thorough search of it is quick.
    if (auto proof = search.Near(*hint.centre, pixels * *hint.scale / 3600,
                                 static_cast<std::size_t>(std::min(stars, 1e4)),
                                 radii == 2 ? Effort::kThorough : effort))
      return proof;
  }
  // A deep catalogue has stars that a search of the whole of it would not see.
  if (effort == Effort::kQuick || catalog.size() <= StarCatalog::kMostQuadStars) return std::nullopt;
  return search.Near(*hint.centre, 20 * field.radius() * *hint.scale / 3600, 30'000, effort);
}

absl::Status TooFewStars(const Field& field) {
  return absl::NotFoundError(
      fmt::format("solving takes {} stars or more, and it shows {}", kLeastStars, field.stars.stars.size()));
}

absl::Status WhyUnsolved(const StarCatalog& catalog, const Field& field, const Hint& hint) {
  constexpr std::size_t kEnough = 10;
  const std::string failure =
      fmt::format("its {} stars match nothing in {}", field.stars.stars.size(), catalog.name());
  if (hint.centre && hint.scale > 0) {
    const double width = std::sqrt(static_cast<double>(field.size.area())) * *hint.scale / 3600;
    const std::size_t listed =
        catalog.Brightest(*hint.centre, width * std::numbers::inv_sqrtpi, kEnough).size();
    if (listed < kEnough) {
      return absl::NotFoundError(fmt::format(
          "{}, which has only {} in a field of {:.3g} arcminutes at RA {:.3f}, Dec {:+.3f}: use a deeper "
          "catalogue of that place",
          failure, listed, 60 * width, hint.centre->ra, hint.centre->dec));
    }
  }
  return absl::NotFoundError(failure +
                             ": check that the catalogue covers the field, with ten of its stars or more");
}

}  // namespace

absl::StatusOr<Solution> Solve(const StarCatalog& catalog, const Field& field, const Hint& hint,
                               const SolveOptions& options) {
  if (field.stars.stars.size() < kLeastStars) return TooFewStars(field);
  const Effort effort = options.thorough ? Effort::kThorough : Effort::kQuick;
  Search search(catalog, field);
  std::optional<Proof> proof = SearchByHint(search, catalog, field, hint, effort);
  if (!proof) proof = search.Anywhere(effort);
  if (!proof) return WhyUnsolved(catalog, field, hint);
  return Complete(catalog, field, *proof, options.max_order);
}

absl::StatusOr<Solution> SolveAsExpected(const StarCatalog& catalog, const Field& field,
                                         const std::function<SkyPosition(Point)>& expected,
                                         const SolveOptions& options) {
  if (field.stars.stars.size() < kLeastStars) return TooFewStars(field);
  Guess guess{.error = 3};
  for (int k = 0; k < 4; ++k) {
    const Point pixel{field.size.width * (k % 2 == 0 ? 0.25 : 0.75),
                      field.size.height * (k < 2 ? 0.25 : 0.75)};
    guess.sightings[k] = {pixel, DirectionOf(expected(pixel))};
  }
  const Proof proof = Prover(catalog, field).Test(guess);
  if (!IsProven(proof, 1)) return absl::NotFoundError("its stars are not where they were expected");
  return Complete(catalog, field, proof, options.max_order);
}

}  // namespace nightjar::astrometry
