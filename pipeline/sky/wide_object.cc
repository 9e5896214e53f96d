#include "pipeline/sky/wide_object.h"

#include <algorithm>
#include <numeric>

#include "pipeline/statistics/fitting.h"

namespace nightjar {
namespace {

constexpr double kTopQuantile = 0.97;
constexpr double kLeastTop = 0.15;   // of one pixel's noise
constexpr double kLeastArea = 0.08;  // of the frame; the mesh bridges anything smaller

// The scatter from cell to cell that stars give, from the smoother places.
double Roughness(const Image<double>& excess) {
  std::vector<double> bends;
  for (int y = 0; y < excess.height; ++y) {
    for (int x = 1; x + 1 < excess.width; ++x)
      bends.push_back(std::abs(excess(x, y) - 0.5 * (excess(x - 1, y) + excess(x + 1, y))));
  }
  constexpr double kQuartileOfUnitNoise = 0.39;
  return Quantile(bends, 0.25) / kQuartileOfUnitNoise;
}

// An object falls steeply and then levels off, which leaves most cells near the floor. Vignetting falls ever
// faster: even a fisheye's keeps the median above a third of the top.
bool IsPeaked(const std::vector<double>& excess) {
  return Median(excess) < 0.3 * Quantile(excess, kTopQuantile);
}

struct Following {
  double share = NAN;  // of the stars' motion that the light shares: 1 on the sky, 0 on the detector
  double error = INFINITY;
  double change = NAN;  // ADU/s, RMS, of what neither that nor a change of the sky explains
};

// Fits the difference of two frames with the one that they would have if all their light were on the sky,
// beside a change of the sky's level, slope and scale.
Following Follow(const SkySurvey& a, const SkySurvey& b, const Affine& a_to_b, Size size) {
  constexpr int kTerms = 5;
  const double level = Median(b.levels);
  const std::vector<double> on_sky = a.Resample(b, a_to_b, size);
  std::vector<double> basis, differences, expected, sizes;
  for (std::size_t k = 0; k < a.levels.size(); ++k) {
    const Point centre = a.Centre(k);
    const double moved = on_sky[k] - b.levels[k];
    if (std::isnan(moved + a.levels[k])) continue;
    basis.insert(basis.end(), {1, centre.x, centre.y, b.levels[k] - level, moved});
    differences.push_back(a.levels[k] - b.levels[k]), expected.push_back(moved);
    sizes.push_back(std::abs(moved));
  }
  if (std::ssize(differences) < 3L * kTerms) return {};
  // The few cells around a bright star, which does move, must not decide for the rest.
  const double usual = std::max(Quantile(sizes, 0.9), a.error);
  std::vector<double> weights(sizes.size());
  for (std::size_t k = 0; k < sizes.size(); ++k) weights[k] = 1 / (1 + std::pow(sizes[k] / usual, 2));
  const auto misfit = [&](const std::vector<double>& fit, const std::vector<double>& values) {
    double sum = 0;
    for (std::size_t k = 0; k < values.size(); ++k) {
      const double model = std::inner_product(fit.begin(), fit.end(), &basis[k * kTerms], 0.0);
      sum += weights[k] * std::pow(values[k] - model, 2);
    }
    return sum;
  };
  const std::vector<double> fit = FitWeighted(basis, kTerms, differences, weights);
  const double change = std::sqrt(misfit(fit, differences) / static_cast<double>(sizes.size() - kTerms));
  // Only what the other terms cannot mimic measures the motion.
  for (std::size_t k = 0; k < sizes.size(); ++k) basis[k * kTerms + kTerms - 1] = 0;
  const double lever = std::sqrt(misfit(FitWeighted(basis, kTerms, expected, weights), expected));
  return {fit.back(), std::max(change, a.error) / lever, change};
}

}  // namespace

std::optional<WideLight> FindWideLight(const SkySurvey& survey) {
  const auto [width, height] = survey.grid;
  if (std::min(width, height) < 4 || survey.known < 24) return std::nullopt;
  // Most frames end here, after one fit.
  const std::vector<double> plain =
      survey.Above(survey.Fit(kQuadraticTerms, std::vector<double>(survey.levels.size(), 1)));
  if (Quantile(plain, kTopQuantile) - Quantile(plain, 0.1) < 0.7 * kLeastTop * survey.noise)
    return std::nullopt;

  const std::vector<double> excess = survey.Above(survey.Floor(kQuadraticTerms));
  WideLight light{.excess = {width, height}, .top = Quantile(excess, kTopQuantile)};
  if (light.top < kLeastTop * survey.noise) return std::nullopt;
  std::copy(excess.begin(), excess.end(), light.excess.pixels().begin());
  // A nebula is rough too, but stars alone never make cells differ by as much as pixels do.
  const double threshold =
      std::max({4 * survey.error, std::fmin(4 * Roughness(light.excess), survey.noise), 0.02 * light.top});
  const Image<std::uint8_t> raised(width, height);
  for (std::size_t k = 0; k < excess.size(); ++k) raised.pixels()[k] = excess[k] > threshold ? 1 : 0;
  double most = 0;
  for (Region& region : FindRegions(raised)) {
    if (static_cast<double>(region.size()) < std::max(kLeastArea * static_cast<double>(raised.size()), 6.0))
      continue;
    double sum = 0;
    for (const CellIndex cell : region) sum += light.excess(cell.x, cell.y);
    if (sum > most) most = sum, light.region = std::move(region);
  }
  if (light.region.empty()) return std::nullopt;
  return light;
}

Resemblance JudgeShape(const SkySurvey& survey, const WideLight& light, bool has_flat) {
  const SkySurface plane = survey.Floor(kPlaneTerms);
  const double sky = plane({});
  const CellIndex peak = BrightestOf(light.region, light.excess);
  // Light that is brightest at the edge is usually an amplifier's glow.
  const bool inside =
      peak.x > 0 && peak.y > 0 && peak.x < survey.grid.width - 1 && peak.y < survey.grid.height - 1;
  const bool fills = 2 * std::ssize(light.region) > survey.known;
  // No flat is wrong by this much, and without one the light must at least be unlike vignetting.
  if (light.top > 0.3 * sky &&
      (has_flat ? inside || fills
                : inside && IsPeaked({light.excess.pixels().begin(), light.excess.pixels().end()})))
    return Resemblance::kObject;
  const std::vector<double> excess = survey.Above(plane);
  if (!inside || !IsPeaked(excess)) return Resemblance::kSky;
  // Scattered light leaves humps of a few percent in a flat.
  return Quantile(excess, kTopQuantile) > 0.05 * sky ? Resemblance::kObject : Resemblance::kEither;
}

Resemblance JudgeWideLight(std::span<const SurveyedFrame> frames, Size size, bool may_lie_at_edge) {
  constexpr std::size_t kMostFrames = 15;
  const std::size_t count = std::min(frames.size(), kMostFrames);
  std::size_t lit = 0, objects = 0, unclear = 0, pairs = 0, changed = 0;
  std::vector<double> shares;
  for (std::size_t n = 0; n < count; ++n) {
    const std::size_t k = n * frames.size() / count;
    const SkySurvey survey(frames[k].cells);
    const std::optional<WideLight> light = FindWideLight(survey);
    if (!light) continue;
    ++lit;
    const Resemblance shape = JudgeShape(survey, *light, frames[k].has_flat);
    objects += shape == Resemblance::kObject ? 1 : 0, unclear += shape == Resemblance::kEither ? 1 : 0;
    // The next frame has the likest sky, and a distant one shows a slow drift of the pointing.
    for (const std::size_t step : {std::size_t{1}, (frames.size() + 1) / 2}) {
      const SurveyedFrame& other = frames[(k + step) % frames.size()];
      if (&other == &frames[k]) continue;
      const Following following =
          Follow(survey, SkySurvey(other.cells), other.to_stack.Inverse().After(frames[k].to_stack), size);
      ++pairs;
      if (following.error < 0.2) shares.push_back(following.share);
      changed += following.change > 0.15 * light->top + 3 * survey.error ? 1 : 0;
    }
  }
  const bool tells = !shares.empty() && 4 * shares.size() >= pairs;
  if (2 * lit <= count && !(may_lie_at_edge && tells)) return Resemblance::kSky;
  if (tells) return Median(shares) > 0.5 ? Resemblance::kObject : Resemblance::kSky;
  if (2 * changed > pairs) return Resemblance::kSky;  // clouds
  if (2 * objects > count) return Resemblance::kObject;
  return 2 * (objects + unclear) > count ? Resemblance::kEither : Resemblance::kSky;
}

}  // namespace nightjar
