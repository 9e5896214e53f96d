#include "pipeline/curves/field_stars.h"

#include <algorithm>

#include "pipeline/census/census.h"
#include "pipeline/geometry/point_grid.h"

namespace nightjar::curves {
namespace {

// `fwhm` is in the stack's pixels.
void NoteNeighbours(Rect bounds, double fwhm, double output_scale, std::vector<TrackedStar>& stars) {
  constexpr double kNeighbourhood = 7, kPullingDistance = 3;  // FWHM
  constexpr double kPullingFlux = 0.2;
  PointGrid grid(bounds, stars.size());
  for (std::size_t k = 0; k < stars.size(); ++k) grid.Add(stars[k].position, k);
  for (TrackedStar& star : stars) {
    grid.ForEachNear(star.position, kNeighbourhood * fwhm, [&](std::size_t k, double distance) {
      if (distance == 0) return;
      const double flux = stars[k].flux / star.flux;
      star.neighbours.push_back({distance * output_scale, flux});
      if (distance < kPullingDistance * fwhm && flux > kPullingFlux) star.centre = false;
    });
  }
}

}  // namespace

double UsableFwhm(double fwhm) {
  constexpr double kUsual = 3, kNarrowest = 2, kWidest = 60;
  return std::clamp(fwhm > 0 ? fwhm : kUsual, kNarrowest, kWidest);
}

std::vector<TrackedStar> FindFieldStars(const Stack& stack, const StackSummary& summary) {
  constexpr double kSigmasInFrame = 3, kSigmasInStack = 5;
  constexpr int kOdd =
      census::source_flag::kSaturated | census::source_flag::kExtended | census::source_flag::kSharp;
  const double scale = stack.recipe().output_scale, fwhm = UsableFwhm(summary.fwhm) / scale;
  const Stack::Planes planes = stack.Resolve();
  const census::Census found =
      census::TakeCensus(stack.backend(), {planes.science, planes.variance, planes.flags, planes.weight},
                         {fwhm, std::max(kSigmasInFrame * std::sqrt(summary.frames), kSigmasInStack)});
  const Affine to_stack = Affine::Shift(summary.bounds.x, summary.bounds.y);
  std::vector<TrackedStar> stars;
  for (const census::Source& source : found.sources) {
    if (source.flux.value > 0)
      stars.push_back({.position = to_stack(source.position),
                       .flux = source.flux.value,
                       .plain = (source.flags & kOdd) == 0});
  }
  NoteNeighbours(summary.bounds, fwhm, scale, stars);
  return stars;
}

}  // namespace nightjar::curves
