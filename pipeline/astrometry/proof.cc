#include "pipeline/astrometry/proof.h"

#include <algorithm>

namespace nightjar::astrometry {
namespace {

constexpr std::size_t kMostProvingStars = 200, kMostProvingReferences = 100;

// Variances are of a complex number, so of both axes together, in pixels squared.
class DistortionFilter {
 public:
  static constexpr int kTerms = 11;

  struct Prediction {
    Complex pixel;
    double variance = 0;
    std::array<Complex, kTerms> gain;  // the covariance of the terms with the pixel
  };

  // `distortion` is the share of the field's radius by which a corner may well be off.
  DistortionFilter(const Field& field, double distortion)
      : centre_(AsComplex(field.centre())), radius_(field.radius()) {
    constexpr double kLikelySizes[kTerms] = {0, 0, 0.3, 2, 0.4, 0.4, 0.4, 0.2, 0.2, 0.2, 0.5};
    for (int k = 0; k < kTerms; ++k)
      covariance_[k][k] = std::pow(radius_ * (k < 2 ? 0.1 : distortion * kLikelySizes[k]), 2);
  }

  Prediction Predict(Complex undistorted) const {
    std::array<Complex, kTerms> terms;
    EvaluateTerms(PlateTerms().first(kTerms), (undistorted - centre_) / radius_, terms.data());
    Prediction prediction{undistorted, 0, {}};
    for (int i = 0; i < kTerms; ++i) {
      for (int j = 0; j < kTerms; ++j) prediction.gain[i] += covariance_[i][j] * std::conj(terms[j]);
      prediction.pixel += mean_[i] * terms[i], prediction.variance += (terms[i] * prediction.gain[i]).real();
    }
    return prediction;
  }

  void Learn(const Prediction& prediction, Point seen, double variance) {
    for (int i = 0; i < kTerms; ++i) {
      const Complex share = prediction.gain[i] / (prediction.variance + variance);
      mean_[i] += share * (AsComplex(seen) - prediction.pixel);
      for (int j = 0; j < kTerms; ++j) covariance_[i][j] -= share * std::conj(prediction.gain[j]);
    }
  }

 private:
  const Complex centre_;
  const double radius_;
  Complex mean_[kTerms] = {}, covariance_[kTerms][kTerms] = {};
};

StarList BrightestOf(const StarList& stars) {
  const auto count = static_cast<std::ptrdiff_t>(std::min(stars.stars.size(), kMostProvingStars));
  return {{stars.stars.begin(), stars.stars.begin() + count}};
}

}  // namespace

Prover::Prover(const StarCatalog& catalog, const Field& field)
    : catalog_(catalog), field_(field), bright_(BrightestOf(field.stars), field.size) {}

// Of a star about where it should be: its centroid's, and its unknown motion since the catalogue's epoch.
double Prover::VarianceOf(bool has_motion, const PlainCamera& camera) const {
  constexpr double kUnknownMotion = 0.3 / 3600 * kRadiansPerDegree;
  const double centroid = std::fmax(0.3, 0.08 * field_.stars.fwhm);
  const double motion = has_motion ? 0 : std::min(kUnknownMotion / camera.radians_per_pixel(), 3.0);
  return 2 * (centroid * centroid + motion * motion);
}

// The stars in a square pixel that would pass for the partner as well as this one. A bright star makes a
// likelier partner than a faint one, and one in a cluster proves less than one alone.
double Prover::DensityLike(const Star& star, std::size_t expected) const {
  constexpr std::size_t kNeighbours = 6;
  const std::vector<Star>& stars = bright_.catalogue().stars;
  const auto count = static_cast<double>(stars.size()), area = static_cast<double>(field_.size.area());
  const auto listed = static_cast<double>(expected), rank = static_cast<double>(&star - stars.data());
  const double density = (rank + 0.5 + listed) * std::log(1 + count / listed) / area;
  if (stars.size() <= kNeighbours) return density;
  std::vector<double> apart;
  apart.reserve(stars.size());
  for (const Star& other : stars)
    apart.push_back(std::norm(AsComplex(other.position) - AsComplex(star.position)));
  std::nth_element(apart.begin(), apart.begin() + kNeighbours, apart.end());
  const double local = (kNeighbours - 1) / (std::numbers::pi * apart[kNeighbours]);
  return density * std::max(1.0, local * area / count);
}

Proof Prover::Follow(const Guess& guess, const PlainCamera& camera, std::span<const Expected> expected,
                     double distortion) const {
  constexpr double kSeen = 0.5;  // the share of the catalogue's stars that the image should show
  constexpr double kHopeless = -12, kMostSigmas = 2.8;
  const std::vector<Star>& stars = bright_.catalogue().stars;
  DistortionFilter filter(field_, distortion);
  enum Use : char { kFree, kGuessed, kMatched };
  std::vector<Use> uses(stars.size(), kFree);
  for (const Sighting& sighting : guess.sightings) {
    filter.Learn(filter.Predict(AsComplex(camera.PixelOf(sighting.direction))), sighting.pixel,
                 guess.error ? 2 * *guess.error * *guess.error : VarianceOf(false, camera));
    if (const Star* star = bright_.Nearest(sighting.pixel, 1); star && !guess.error)
      uses[star - stars.data()] = kGuessed;
  }
  Proof proof;
  double log_odds = 0;
  for (const Expected& next : expected) {
    const DistortionFilter::Prediction prediction = filter.Predict(next.pixel);
    if (!bright_.Covers(AsPoint(prediction.pixel))) continue;
    const double own = VarianceOf(next.reference->listed.has_motion(), camera),
                 variance = prediction.variance + own;
    const Star* star = bright_.Nearest(AsPoint(prediction.pixel), kMostSigmas * std::sqrt(variance));
    const Use use = star ? uses[star - stars.data()] : kMatched;
    double ratio = 0;
    if (use == kFree) {
      const double miss = std::norm(AsComplex(star->position) - prediction.pixel);
      ratio =
          std::exp(-miss / variance) / (std::numbers::pi * variance * DensityLike(*star, expected.size()));
    }
    if (use != kGuessed) log_odds += std::log(1 - kSeen + kSeen * ratio);
    if (ratio > 3) filter.Learn(prediction, star->position, own);
    if (ratio > 3 || use == kGuessed) {
      uses[star - stars.data()] = kMatched;
      proof.matches.push_back({*star, next.reference->listed, next.reference->direction});
    }
    proof.log_odds = std::max(proof.log_odds, log_odds);
    if (log_odds < kHopeless) break;
  }
  return proof;
}

Proof Prover::Test(const Guess& guess) const {
  const PlainCamera camera = FitPlainCamera(guess.sightings, field_.centre());
  const std::size_t wanted = std::min(bright_.catalogue().stars.size() * 5 / 4, kMostProvingReferences);
  const std::vector<Reference> references = ReferencesFor(catalog_, field_, camera, wanted);
  Complex middle;
  for (const Sighting& sighting : guess.sightings) middle += 0.25 * AsComplex(sighting.pixel);
  std::vector<Expected> expected;
  for (const Reference& reference : references) {
    const Point pixel = camera.PixelOf(reference.direction);
    if (bright_.Covers(pixel, -0.03 * field_.radius()))
      expected.push_back({&reference, AsComplex(pixel), std::norm(AsComplex(pixel) - middle)});
  }
  std::ranges::stable_sort(expected, {}, &Expected::distance);
  // A telescope's optics make surer predictions, which a sparse field needs. A lens's reach the corners.
  Proof telescope = Follow(guess, camera, expected, 0.0007), lens = Follow(guess, camera, expected, 0.012);
  Proof best = std::move(lens.log_odds > telescope.log_odds ? lens : telescope);
  best.log_odds -= std::numbers::ln2;  // for having tried both
  return best;
}

}  // namespace nightjar::astrometry
