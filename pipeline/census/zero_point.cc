#include "pipeline/census/zero_point.h"

#include <algorithm>
#include <numbers>

#include "pipeline/catalog/catalog.h"
#include "pipeline/statistics/fitting.h"

namespace nightjar::census {
namespace {

constexpr std::size_t kLeastStandards = 3;

// What one star says of the zero point.
struct Vote {
  double magnitude, variance;
  double colour;  // from the median; NaN for none
};

// What the stars scatter by beyond their errors, by the surer half of them. `votes` are the surest first.
double ExcessVarianceOf(std::span<const Vote> votes, std::span<const double> residuals) {
  constexpr double kLeast = 0.002;  // mag: no catalogue and no flat are better
  const std::size_t count = std::max(votes.size() / 2, std::min<std::size_t>(votes.size(), 20));
  const double sigma =
      RobustSigma({residuals.begin(), residuals.begin() + static_cast<std::ptrdiff_t>(count)}, 0);
  return std::max(sigma * sigma - votes[count / 2].variance, kLeast * kLeast);
}

// One round of clipped least squares about `last`. A star without a colour counts as one of the median's,
// with the doubt that `colour_spread` gives. With a spread of 0 there is no colour term.
ZeroPoint Refit(std::span<const Vote> votes, double colour_spread, const ZeroPoint& last) {
  const double slope = colour_spread > 0 ? last.colour_term : 0;
  std::vector<double> residuals;
  residuals.reserve(votes.size());
  for (const Vote& vote : votes)
    residuals.push_back(vote.magnitude - last.magnitude -
                        (std::isnan(vote.colour) ? 0 : slope * vote.colour));
  const double excess = ExcessVarianceOf(votes, residuals);
  double w = 0, wc = 0, wcc = 0, wr = 0, wcr = 0, wrr = 0;
  ZeroPoint next{.colour = last.colour};
  for (std::size_t k = 0; k < votes.size(); ++k) {
    const bool coloured = !std::isnan(votes[k].colour);
    const double weight =
        1 / (votes[k].variance + excess + (coloured ? 0 : std::pow(slope * colour_spread, 2)));
    const double r = residuals[k], c = coloured ? votes[k].colour : 0;
    if (weight * r * r > 3.5 * 3.5) continue;
    w += weight, wc += weight * c, wcc += weight * c * c, wr += weight * r, wcr += weight * c * r;
    wrr += weight * r * r, ++next.stars;
  }
  const double widening = std::max(wrr / std::max(next.stars - 2, 1), 1.0), determinant = w * wcc - wc * wc;
  if (colour_spread > 0 && determinant > 1e-6 * w * w) {
    next.magnitude = last.magnitude + (wcc * wr - wc * wcr) / determinant;
    next.error = std::sqrt(widening * wcc / determinant);
    next.colour_term = slope + (w * wcr - wc * wr) / determinant;
    next.colour_term_error = std::sqrt(widening * w / determinant);
  } else {
    next.magnitude = last.magnitude + wr / w, next.error = std::sqrt(widening / w);
  }
  return next;
}

}  // namespace

ZeroPoint FitZeroPoint(std::span<const Standard> standards) {
  constexpr double kLeastSnr = 10, kLeastColourSpread = 0.03;
  constexpr int kLeastColours = 8, kRounds = 4;
  std::vector<Vote> votes;
  std::vector<double> magnitudes, colours;
  for (const auto& [flux, listed] : standards) {
    if (!(flux.value > kLeastSnr * flux.error) || !std::isfinite(listed.magnitude)) continue;
    const double error = 2.5 / std::numbers::ln10 * flux.error / flux.value;
    magnitudes.push_back(listed.magnitude + 2.5 * std::log10(flux.value));
    votes.push_back(
        {magnitudes.back(), error * error + std::pow(Or(listed.magnitude_error, 0.f), 2), listed.colour});
    if (std::isfinite(listed.colour)) colours.push_back(listed.colour);
  }
  if (votes.size() < kLeastStandards) return {};
  std::ranges::stable_sort(votes, {}, &Vote::variance);
  ZeroPoint fit{.magnitude = Median(magnitudes), .colour_term = 0, .colour = Median(colours)};
  for (Vote& vote : votes) vote.colour -= fit.colour;
  const double spread = std::ssize(colours) >= kLeastColours ? RobustSigma(colours, fit.colour) : 0;
  for (int round = 0; round < kRounds; ++round)
    fit = Refit(votes, spread > kLeastColourSpread && !std::isnan(fit.colour_term) ? spread : 0, fit);
  if (std::isnan(fit.colour_term)) fit.colour = NAN;
  return fit.stars >= static_cast<int>(kLeastStandards) ? fit : ZeroPoint();
}

ZeroPoint WithScale(ZeroPoint zero_point, Flux scale) {
  zero_point.magnitude += 2.5 * std::log10(scale.value);
  zero_point.error = std::hypot(zero_point.error, 2.5 / std::numbers::ln10 * scale.error);
  return zero_point;
}

void StandardStars::Cover(const StarCatalog& catalog, const astrometry::Solution& solution, Size size,
                          std::size_t most) {
  constexpr double kRoom = 1.2;  // for dithers
  const SkyPosition middle = solution.ToSky({(size.width - 1) / 2.0, (size.height - 1) / 2.0});
  const UnitVector centre = DirectionOf(middle);
  const double radius =
      0.5 * std::hypot(size.width, size.height) * solution.scale() / 3600 * kRadiansPerDegree;
  if (cone_ && std::acos(std::min(centre.Dot(cone_->centre), 1.0)) + radius < cone_->radius) return;
  std::vector<CatalogStar> stars =
      catalog.Brightest(middle, std::atan(kRoom * radius) / kRadiansPerDegree, most);
  PointGrid places({-kRadius, -kRadius, 2 * kRadius, 2 * kRadius}, stars.size());
  const TangentPlane plane(centre);
  for (std::size_t k = 0; k < stars.size(); ++k) {
    const Point place = plane.Project(DirectionAt(stars[k], solution.year));
    places.Add({place.x * kRadius / (kRoom * radius), place.y * kRadius / (kRoom * radius)}, k);
  }
  cone_ = {centre, kRoom * radius, std::move(stars), std::move(places)};
}

ZeroPoint StandardStars::Match(const astrometry::Solution& solution, std::span<const Seen> seen,
                               double fwhm) const {
  const double unit = kRadius / cone_->radius;
  const double reach =
      std::fmax(std::fmax(1, 0.5 * fwhm) * solution.scale(), 3 * solution.residual);  // arcsec
  const TangentPlane from(DirectionOf(solution.wcs.tangent_point)), to(cone_->centre);
  std::vector<Standard> standards;
  standards.reserve(seen.size());
  for (const Seen& star : seen) {
    const Point degrees = solution.wcs.to_plane(solution.Undistorted(star.position));
    const Point place =
        to.Project(from.Deproject({degrees.x * kRadiansPerDegree, degrees.y * kRadiansPerDegree}));
    std::size_t brightest = SIZE_MAX;
    cone_->places.ForEachNear({place.x * unit, place.y * unit}, reach / 3600 * kRadiansPerDegree * unit,
                              [&](std::size_t index, double) { brightest = std::min(brightest, index); });
    if (brightest != SIZE_MAX) standards.push_back({star.flux, cone_->stars[brightest]});
  }
  return FitZeroPoint(standards);
}

ZeroPoint StandardStars::Measure(const StarCatalog& catalog, const astrometry::Solution& solution, Size size,
                                 const StarList& stars) {
  constexpr std::size_t kMostListed = 3000;
  std::vector<Seen> seen;
  seen.reserve(stars.stars.size());
  for (const Star& star : stars.stars) {
    if (star.photometric) seen.push_back({star.position, {star.flux, star.flux_error}});
  }
  Cover(catalog, solution, size, kMostListed);
  return Match(solution, seen, stars.fwhm);
}

ZeroPoint StandardStars::Measure(const StarCatalog& catalog, const astrometry::Solution& solution, Size size,
                                 const Census& census) {
  constexpr std::size_t kMostSeen = 2000;
  std::vector<Seen> seen;
  std::size_t passed = 0;
  for (; passed < census.sources.size() && seen.size() < kMostSeen; ++passed) {
    const Source& source = census.sources[passed];
    if ((source.flags & ~source_flag::kBlended) == 0) seen.push_back({source.position, source.flux});
  }
  // The cone has over twice the image's area, and the image may be narrow or have gaps.
  Cover(catalog, solution, size, 5 * passed + 100);
  return WithScale(Match(solution, seen, census.psf.fwhm), {1, census.psf.flux_error});
}

}  // namespace nightjar::census
