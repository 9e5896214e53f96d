#include "pipeline/census/description.h"

#include <tbb/parallel_for.h>

#include <algorithm>

#include "pipeline/statistics/fitting.h"

namespace nightjar::census {
namespace {

static_assert(kSourceApertures == SourceMeasures::kApertures);

int FlagsOfShape(const Source& source, const Psf& psf, const Moments& star, bool wide) {
  constexpr double kClearSnr = 15;
  const double error = source.flux.error / std::max(source.flux.value, 0.0);  // also about that of its width
  if (std::isnan(source.width)) return wide || error < 1 / kClearSnr ? source_flag::kExtended : 0;
  const double slack = std::max(0.08, 4 * psf.scatter) + (psf.stars == 0 ? 0.2 : 0);
  if (AxesOf(source.moments).first / AxesOf(star).first < 0.85 - slack - 2.5 * error)
    return source_flag::kSharp;
  return source.width > 1 + slack + 3.5 * std::min(error, 0.25) ? source_flag::kExtended : 0;
}

// An even grid of apertures on what the sources have left of the image.
std::vector<SourceFit> BlankPlaces(const Crowd& crowd, Point span, double radius) {
  constexpr double kMost = 800;
  const double spacing = std::max(2 * radius, std::sqrt(span.x * span.y / kMost));
  std::vector<SourceFit> blanks;
  for (int row = 0; (row + 1) * spacing <= span.y; ++row) {
    for (int column = 0; (column + 1) * spacing <= span.x; ++column)
      blanks.push_back(crowd.SourceAt({(column + 0.5) * spacing, (row + 0.5) * spacing}, 0, true));
  }
  return blanks;
}

// Their scatter over their errors. An aperture is wider than a star, and so feels more of the pixels'
// correlation, of the faint sources and of the sky's unevenness.
double ExcessOfBlanks(std::span<const SourceMeasures> blanks, std::size_t aperture) {
  constexpr double kSigmas = 3.5, kKeptShare = 0.9969;  // of a Gaussian's RMS
  constexpr std::size_t kLeast = 60;
  std::vector<double> deviates;
  for (const SourceMeasures& blank : blanks) {
    if (blank.covered > 0.9 && blank.variance[aperture] > 0)
      deviates.push_back(blank.flux[aperture] / std::sqrt(blank.variance[aperture]));
  }
  if (deviates.size() < kLeast) return 1;
  const double limit = kSigmas * RobustSigma(deviates, 0);
  double squares = 0, count = 0;
  for (const double deviate : deviates) {
    if (std::abs(deviate) <= limit) squares += deviate * deviate, ++count;
  }
  return std::sqrt(squares / count) / kKeptShare;
}

// A bright star's flux is no better than the PSF is like it. That shows as a scatter against the aperture's.
void AddErrorOfPsf(Census& census) {
  constexpr double kBrightSnr = 150, kLeastRadius = 1.5;  // FWHM
  constexpr std::size_t kLeastStars = 10;
  const std::size_t aperture =
      std::ranges::lower_bound(census.apertures, kLeastRadius * census.psf.fwhm) - census.apertures.begin();
  if (aperture == census.apertures.size()) return;
  std::vector<double> ratios, variances;
  for (const Source& source : census.sources) {
    const Flux fitted = source.flux, summed = source.apertures[aperture];
    if (source.flags != 0 || !(fitted.value > kBrightSnr * fitted.error)) continue;
    ratios.push_back(summed.value / fitted.value);
    variances.push_back((summed.error * summed.error - fitted.error * fitted.error) /
                        (fitted.value * fitted.value));
  }
  if (ratios.size() < kLeastStars) return;
  const double excess = std::pow(RobustSigma(ratios, Median(ratios)), 2) - Median(variances);
  if (!(excess > 0)) return;
  for (Source& source : census.sources)
    source.flux.error = std::sqrt(std::pow(source.flux.error, 2) + excess * std::pow(source.flux.value, 2));
}

}  // namespace

Source DescribeSource(const Crowd& crowd, std::size_t index, const SourceMeasures& measures, const Psf& psf,
                      bool wide) {
  constexpr double kLeastCovered = 0.7, kMostFromNeighbours = 0.1;
  const SourceFit& fit = crowd.fits()[index];
  Source source{.position = crowd.PlaceOf(index), .moments = {measures.xx, measures.xy, measures.yy}};
  const double blending = crowd.BlendingOf(index), neighbours = std::fmax(measures.neighbours, 0);
  source.flux.error = std::sqrt(blending * fit.flux_variance + std::pow(psf.misfit * neighbours, 2));
  source.flux.value = std::isfinite(source.flux.error) ? fit.light.flux : NAN;
  source.position_error = std::sqrt(blending * fit.position_variance);
  const Moments star = psf.MomentsAt(source.position);
  source.width = std::sqrt((source.moments.xx + source.moments.yy) / (star.xx + star.yy));

  if (measures.saturated) {
    source.flags = source_flag::kSaturated;
  } else if (measures.covered < kLeastCovered) {
    source.flags = source_flag::kIncomplete;
  } else {
    source.flags = FlagsOfShape(source, psf, star, wide);
  }
  if (neighbours > kMostFromNeighbours * std::max(source.flux.value, 3 * source.flux.error))
    source.flags |= source_flag::kBlended;
  if (!fit.settled && std::abs(fit.step_flux) > std::max(0.3 * source.flux.error, 0.003 * source.flux.value))
    source.flags |= source_flag::kUnsettled;
  if ((source.flags & (source_flag::kExtended | source_flag::kSharp)) != 0 && std::isfinite(measures.x) &&
      fit.leash > 0)
    source.position = {measures.x, measures.y};
  return source;
}

Census DescribeCrowd(const Crowd& crowd, const Psf& psf, std::vector<double> apertures,
                     const std::vector<bool>& wide) {
  if (apertures.empty()) apertures = {psf.fwhm, 2 * psf.fwhm, 3 * psf.fwhm};
  apertures.resize(std::min<std::size_t>(apertures.size(), kSourceApertures));
  Census census{.apertures = apertures, .psf = psf};
  if (crowd.fits().empty()) return census;
  Pending<SourceMeasures> blanks =
      crowd.StartMeasuring(BlankPlaces(crowd, psf.span, apertures.back()), false, apertures);
  Pending<SourceMeasures> pending = crowd.StartMeasuring(crowd.fits(), true, apertures);
  std::array<double, kSourceApertures> excess = {};
  for (std::size_t k = 0; k < apertures.size(); ++k) excess[k] = ExcessOfBlanks(blanks.Get().pixels(), k);

  const Image<SourceMeasures> measured = pending.Get();
  census.sources.resize(measured.size());
  tbb::parallel_for(std::size_t{0}, measured.size(), [&](std::size_t index) {
    const SourceMeasures& measures = measured.pixels()[index];
    Source& source = census.sources[index];
    source = DescribeSource(crowd, index, measures, psf, !wide.empty() && wide[index]);
    for (std::size_t k = 0; k < apertures.size(); ++k) {
      if (measures.variance[k] > 0)
        source.apertures[k] = {measures.flux[k], excess[k] * std::sqrt(measures.variance[k])};
    }
  });
  AddErrorOfPsf(census);
  return census;
}

}  // namespace nightjar::census
