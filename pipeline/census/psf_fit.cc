#include "pipeline/census/psf_fit.h"

#include <algorithm>
#include <numbers>

#include "pipeline/backend/census_operation.h"
#include "pipeline/census/psf_stars.h"
#include "pipeline/statistics/fitting.h"

namespace nightjar::census {
namespace {

constexpr int kStepsInRing = RadialLight::kStepsInSigma / SampleRings::kRingsInSigma;
constexpr int kProfileRings = SampleRings::kProfileRings, kLightRings = kProfileRings + 10, kSkyRings = 6;

double UsualProfileAt(int step) {
  constexpr double kBeta = 3;
  const double width2 = std::pow(kUsualFwhmInSigmas / 2, 2) / (std::exp2(1 / kBeta) - 1);
  const double radius = 1.0 * step / RadialLight::kStepsInSigma;
  return std::pow(1 + radius * radius / width2, -kBeta);
}

struct WholeProfile {
  std::vector<float> table;
  double halo = 0;   // the flux beyond the table
  double error = 0;  // of the whole flux

  // Scales it to a whole flux of 1, and gives the flux that it had. The table is lowered to end at 0: under a
  // source, that even light passes for sky.
  double Normalise() {
    const double flux = halo + FluxOfProfile(table, RadialLight::kSigmas);
    const float end = table[RadialLight::kLast];
    for (float& light : table) light = static_cast<float>(std::max(light - end, 0.f) / flux);
    table.back() = 0;
    return flux;
  }
};

// In sigmas. From the outside, since a star out of focus has a dark centre.
double FwhmOfProfile(const std::vector<float>& profile) {
  const float half = std::ranges::max(profile) / 2;
  int step = RadialLight::kLast - 1;
  while (step > 0 && profile[step] < half) --step;
  return 2.0 * (step + 1.0 * (profile[step] - half) / (profile[step] - profile[step + 1])) /
         RadialLight::kStepsInSigma;
}

// The rings of some stars, against one profile.
class StarRings {
 public:
  StarRings(const SkyFree& image, std::span<const PointLight> stars, const std::vector<float>& profile)
      : stars_(stars), profile_(profile), noise_(image.noise) {
    Backend& backend = image.backend;
    const int count = static_cast<int>(stars.size());
    const auto rings = backend.New<RingLight>({kLightRings + kSkyRings, count});
    const auto table = backend.Table(profile.data(), {static_cast<int>(profile.size()), 1});
    const auto lights = backend.Table(stars.data(), {count, 1});
    backend.Run(
        SampleRings{image.fittable, image.variance, image.weight, {table.data()}, lights.data(), rings});
    rings_ = backend.Download(rings).Get();
    for (int star = 0; star < count; ++star) skies_.push_back(SkyOf(star, &RingLight::excess));
  }

  // The profile with what the stars show beyond it. Where their light is lost in the noise, the usual wings
  // carry on.
  WholeProfile Improved() const {
    WholeProfile better{profile_};
    std::vector<float>& table = better.table;
    std::vector<Flux> excesses(kLightRings);
    for (int ring = 0; ring < kLightRings; ++ring) excesses[ring] = ExcessAt(ring);
    double inner = Or(static_cast<float>(excesses[0].value), 0.f), variance = 0;
    table[0] += static_cast<float>(inner);
    int last = 0;
    for (int ring = 1; ring < kLightRings; ++ring) {
      const Flux excess = excesses[ring];
      const double radius = SampleRings::SigmasOf(ring), before = SampleRings::SigmasOf(ring - 1);
      const double area = std::numbers::pi * (radius * radius - before * before);
      const bool in_core = radius <= 2 && std::isfinite(excess.value);
      // The sky's error is common to all rings.
      const double sky_error = std::numbers::pi * radius * radius * excess.error / std::sqrt(kSkyRings);
      if (!in_core && !HasLightFrom(ring, excesses)) break;
      variance += std::pow(area * excess.error, 2),
          better.error = std::sqrt(variance + sky_error * sky_error);
      if (ring > kProfileRings) {
        better.halo += area * (inner + excess.value) / 2;
      } else {
        for (int k = 1; k <= kStepsInRing; ++k)
          table[last + k] += static_cast<float>(std::lerp(inner, excess.value, 1.0 * k / kStepsInRing));
        last += kStepsInRing;
      }
      inner = excess.value;
    }
    for (int step = last + 1; step <= RadialLight::kLast; ++step)
      table[step] =
          static_cast<float>(std::max(table[last], 0.f) * UsualProfileAt(step) / UsualProfileAt(last));
    return better;
  }

  // Where a close neighbour would lie, and where the star's light is well above the noise.
  double Misfit() const {
    std::vector<double> shares;
    for (int star = 0; star < rings_.height; ++star) {
      for (int ring = 2 * SampleRings::kRingsInSigma; ring <= 4 * SampleRings::kRingsInSigma; ++ring) {
        const double light = ScaleOf(star) * ModelAt(ring);
        if (light > 20 * noise_) shares.push_back(rings_(ring, star).unevenness / light);
      }
    }
    return shares.empty() ? NAN : Median(shares);
  }

  double Photons() const {
    std::vector<double> rates;
    for (int star = 0; star < rings_.height; ++star) {
      double variance = 0, light = 0;
      constexpr int kCore = 4;
      for (int ring = 1; ring <= kCore; ++ring)
        variance += rings_(ring, star).variance / kCore, light += rings_(ring, star).light / kCore;
      rates.push_back((variance / SkyOf(star, &RingLight::variance) - 1) / (light - skies_[star]));
    }
    const double rate = Median(rates);
    return std::isfinite(rate) ? std::max(rate, 0.0) : 0;
  }

 private:
  double ScaleOf(int star) const { return stars_[star].flux * stars_[star].density; }
  double ModelAt(int ring) const { return ring < kProfileRings ? profile_[ring * kStepsInRing] : 0; }

  // Whether it and the next few rings together stand above the sky.
  bool HasLightFrom(int first, std::span<const Flux> excesses) const {
    constexpr int kRings = 4;
    double light = 0, variance = 0, count = 0;
    for (int ring = first; ring < std::min(first + kRings, kLightRings); ++ring)
      light += ModelAt(ring) + excesses[ring].value, variance += std::pow(excesses[ring].error, 2), ++count;
    const Flux own = excesses[first];
    return ModelAt(first) + own.value > 3 * own.error ||
           light > 2 * std::sqrt(variance * (1 + count / kSkyRings));
  }

  double SkyOf(int star, float RingLight::*member) const {
    double sum = 0, count = 0;
    for (int ring = kLightRings; ring < rings_.width; ++ring) {
      if (const float value = rings_(ring, star).*member; std::isfinite(value)) sum += value, ++count;
    }
    return sum / count;
  }

  // The stars' weighted mean, without those that have a neighbour on the ring.
  Flux ExcessAt(int ring) const {
    constexpr double kUnlikeness = 0.05;  // of one star to the next
    const double noise = 1.3 * noise_ / std::sqrt(std::min(1 + 4 * ring, SampleRings::kSamples));
    std::vector<double> values, errors, deviates;
    for (int star = 0; star < rings_.height; ++star) {
      values.push_back((rings_(ring, star).excess - skies_[star]) / ScaleOf(star));
      errors.push_back(
          std::sqrt(std::pow(noise / ScaleOf(star), 2) + std::pow(kUnlikeness * ModelAt(ring), 2)));
    }
    const double centre = Median({values.begin(), values.begin() + (std::ssize(values) + 2) / 3});
    for (std::size_t k = 0; k < values.size(); ++k) deviates.push_back((values[k] - centre) / errors[k]);
    const double spread = std::fmax(RobustSigma(deviates, 0), 1);
    double sum = 0, weight = 0;
    for (std::size_t k = 0; k < values.size(); ++k) {
      if (std::abs(deviates[k]) < 3.5 * spread)
        sum += values[k] / (errors[k] * errors[k]), weight += 1 / (errors[k] * errors[k]);
    }
    return {sum / weight, spread / std::sqrt(weight)};
  }

  std::span<const PointLight> stars_;
  const std::vector<float> profile_;
  double noise_;
  Image<RingLight> rings_;
  std::vector<double> skies_;
};

// Gives the factor by which the stars' fluxes grow.
double ImproveProfile(const StarRings& rings, Psf& psf) {
  if (const double misfit = rings.Misfit(); std::isfinite(misfit)) psf.misfit = misfit;
  WholeProfile better = rings.Improved();
  const double flux = better.Normalise();
  if (!(flux > 0)) return 1;
  psf.profile = std::move(better.table), psf.flux_error = better.error;
  return flux;
}

double MiddleFwhmOf(const Psf& psf) {
  return FwhmOfProfile(psf.profile) * std::sqrt(psf.MomentsAt({psf.span.x / 2, psf.span.y / 2}).area());
}

}  // namespace

PsfFit FitPsf(const SkyFree& image, double expected_fwhm) {
  constexpr std::size_t kMostStars = 100;
  constexpr int kRounds = 2;
  constexpr double kUsualCoreShare = 0.89, kUnknown = 0.1;
  PsfFit fit;
  Psf& psf = fit.psf;
  fit.stars = ChoosePsfStars(image, expected_fwhm, psf);
  fit.stars.resize(std::min(fit.stars.size(), kMostStars));
  std::vector<PointLight> stars;
  for (const MeasuredStar& star : fit.stars)
    stars.push_back(PointLightOf({star.x, star.y}, star.core / kUsualCoreShare, {star.xx, star.xy, star.yy}));
  WholeProfile usual;
  for (int step = 0; step <= RadialLight::kLast + 1; ++step)
    usual.table.push_back(static_cast<float>(UsualProfileAt(step)));
  usual.Normalise();
  psf.profile = usual.table, psf.misfit = psf.flux_error = kUnknown,
  psf.stars = static_cast<int>(stars.size());

  for (int round = 0; round < kRounds && !stars.empty(); ++round) {
    const StarRings rings(image, stars, psf.profile);
    if (round == 0) fit.photons = rings.Photons();
    const double factor = ImproveProfile(rings, psf);
    for (PointLight& star : stars) star.flux *= static_cast<float>(factor);
  }
  psf.fwhm = MiddleFwhmOf(psf);
  return fit;
}

double RefinePsf(const SkyFree& image, std::span<const PointLight> drawn, PsfFit& fit) {
  const double factor = ImproveProfile(StarRings(image, drawn, fit.psf.profile), fit.psf);
  fit.psf.fwhm = MiddleFwhmOf(fit.psf);
  return factor;
}

}  // namespace nightjar::census
