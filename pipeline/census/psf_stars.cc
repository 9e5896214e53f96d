#include "pipeline/census/psf_stars.h"

#include <algorithm>
#include <numbers>

#include "pipeline/census/psf_fit.h"
#include "pipeline/sources/shape.h"
#include "pipeline/sources/star_list.h"
#include "pipeline/statistics/fitting.h"

namespace nightjar::census {
namespace {

std::vector<MeasuredStar> BrightestOfEachCell(const SkyFree& image) {
  constexpr double kSigmas = 8;
  const Image<MeasuredStar> cells =
      StartFindingStars(image.backend, image.light, image.flags, kSigmas * image.noise).Get();
  std::vector<MeasuredStar> found;
  std::ranges::copy_if(cells.pixels(), std::back_inserter(found),
                       [](const auto& star) { return star.flux > 0; });
  std::ranges::stable_sort(found, std::greater(), &MeasuredStar::flux);
  return found;
}

// Those whose variance is from `low` to `high`, and that are bright enough to show their shape.
std::vector<MeasuredStar> StarsOfSize(std::vector<MeasuredStar> found, double low, double high,
                                      double noise) {
  constexpr double kLeastSnr = 25;
  std::erase_if(found, [&](const MeasuredStar& star) {
    const double variance = VarianceOf(star);
    return star.saturated || variance < low || variance > high ||
           star.core < kLeastSnr * noise * std::sqrt(4 * std::numbers::pi * variance);
  });
  return found;
}

// Fits one of the moments, and marks the stars that are far from the fit.
void FitMoment(std::span<const MeasuredStar> stars, float MeasuredStar::*measured, double Moments::*moment,
               Psf& psf, std::vector<bool>& odd) {
  const int terms = stars.size() >= 40 ? 6 : stars.size() >= 15 ? 3 : 1;
  std::vector<double> basis, values;
  for (const MeasuredStar& star : stars) {
    const std::array<double, 6> powers = PsfTermsAt({star.x, star.y}, psf.span);
    basis.insert(basis.end(), powers.begin(), powers.begin() + terms);
    values.push_back(star.*measured);
  }
  // The fit gives only its model, so the coefficients are read from rows without a value.
  for (int row = 0; row < terms; ++row) {
    for (int term = 0; term < terms; ++term) basis.push_back(term == 0 || term == row ? 1 : 0);
    values.push_back(NAN);
  }
  const RobustFit fit = FitRobustly(basis, terms, values);
  const double middle = fit.model[stars.size()];
  for (int term = 0; term < terms; ++term)
    psf.terms[term].*moment = fit.model[stars.size() + term] - (term == 0 ? 0 : middle);
  const auto [least, most] = std::minmax_element(fit.model.begin(), fit.model.begin() + std::ssize(stars));
  const double floor = moment == &Moments::xy ? -INFINITY : MeasureStars::kLeastVariance;
  psf.least.*moment = std::max(*least, floor), psf.most.*moment = std::max(*most, floor);
  for (std::size_t k = 0; k < stars.size(); ++k) {
    if (std::abs(values[k] - fit.model[k]) > 3 * fit.sigma + 0.03 * VarianceOf(stars[k])) odd[k] = true;
  }
}

std::vector<MeasuredStar> FitMoments(const std::vector<MeasuredStar>& stars, Psf& psf) {
  std::vector<bool> odd(stars.size());
  FitMoment(stars, &MeasuredStar::xx, &Moments::xx, psf, odd);
  FitMoment(stars, &MeasuredStar::xy, &Moments::xy, psf, odd);
  FitMoment(stars, &MeasuredStar::yy, &Moments::yy, psf, odd);
  std::vector<MeasuredStar> kept;
  std::vector<double> excesses;
  for (std::size_t k = 0; k < stars.size(); ++k) {
    const Moments expected = psf.MomentsAt({stars[k].x, stars[k].y});
    excesses.push_back(std::sqrt((stars[k].xx + stars[k].yy) / (expected.xx + expected.yy)) - 1);
    if (!odd[k]) kept.push_back(stars[k]);
  }
  excesses.resize((excesses.size() + 1) / 2);  // the fainter ones show their noise
  psf.scatter = RobustSigma(excesses, 0);
  return kept;
}

}  // namespace

std::vector<MeasuredStar> ChoosePsfStars(const SkyFree& image, double expected_fwhm, Psf& psf) {
  constexpr double kUsualFwhm = 3;
  constexpr std::size_t kConvincingStars = 10;
  const std::vector<MeasuredStar> found = BrightestOfEachCell(image);
  const double expected = std::pow(expected_fwhm / kUsualFwhmInSigmas, 2);
  double variance = expected > 0 ? expected : std::pow(kUsualFwhm / kUsualFwhmInSigmas, 2);
  std::vector<MeasuredStar> stars;
  if (!found.empty()) {
    const SourceShapes shapes = ShapesOf(found, image.noise);
    const double seen = shapes.points.value_or(shapes.typical).variance;
    // Among galaxies the stars must agree closely. Otherwise there is room for the field's corners.
    stars = StarsOfSize(found, 0.6 * seen, (shapes.points ? 1.25 : 2) * seen, image.noise);
    // A few sources of quite another size than the frames' stars are galaxies, or hits.
    if (stars.size() < kConvincingStars && (seen > 2.2 * expected || seen < 0.45 * expected)) {
      stars = StarsOfSize(found, 0.6 * expected, 1.6 * expected, image.noise);
    } else if (!(expected > 0)) {
      variance = seen;
    }
  }
  variance = std::max<double>(variance, MeasureStars::kLeastVariance);
  psf.span = {1.0 * image.size().width, 1.0 * image.size().height};
  psf.terms.fill({0, 0, 0});
  psf.least = psf.most = psf.terms[0] = {variance, 0, variance};
  return stars.empty() ? stars : FitMoments(stars, psf);
}

}  // namespace nightjar::census
