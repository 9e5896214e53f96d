#include "pipeline/spectrograph/blends.h"

#include <algorithm>
#include <cmath>

#include "pipeline/base/gaussian.h"
#include "pipeline/spectrograph/peaks.h"

namespace nightjar::spectrograph {

std::vector<PlacedLine> PlaceLines(std::span<const CatalogLine> catalog, const Dispersion& dispersion,
                                   double first, double last) {
  const auto [shortest, longest] = std::minmax({dispersion.Wavelength(first), dispersion.Wavelength(last)});
  std::vector<PlacedLine> placed;
  for (const CatalogLine& line : catalog) {
    if (line.wavelength < shortest || line.wavelength > longest) continue;
    placed.push_back({dispersion.Position(line.wavelength), line.intensity * (line.common ? 1 : 0.3), &line});
  }
  std::ranges::stable_sort(placed, {}, &PlacedLine::p);
  return placed;
}

std::optional<Blend> BlendNear(std::span<const PlacedLine> lines, double start, double width, double doubt) {
  const double sigma = std::hypot(width / kFwhmPerSigma, SmoothingFor(width));
  const std::span<const PlacedLine> near(
      std::ranges::lower_bound(lines, start - 4.5 * sigma, {}, &PlacedLine::p),
      std::ranges::lower_bound(lines, start + 4.5 * sigma, {}, &PlacedLine::p));
  double centre = start;
  for (int round = 0; round < 8; ++round) {
    Blend blend;
    double slope = 0, curvature = 0, pulls = 0, most = 0;
    for (const PlacedLine& line : near) {
      const double d = (line.p - centre) / sigma, light = line.strength * std::exp(-0.5 * d * d);
      slope += light * d, curvature += light * (1 - d * d), pulls += light * light * d * d;
      blend.strength += light;
      if (light > most) most = light, blend.strongest = line.line;
    }
    if (!(curvature > 0)) return {};
    const double move = sigma * std::clamp(slope / curvature, -0.5, 0.5);
    centre += move;
    if (std::abs(centre - start) > sigma) return {};
    if (std::abs(move) < 0.003) {
      blend.p = centre;
      blend.error = doubt * sigma * std::sqrt(pulls) / curvature;
      return blend;
    }
  }
  return {};
}

}  // namespace nightjar::spectrograph
