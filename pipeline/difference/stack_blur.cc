#include "pipeline/difference/stack_blur.h"

#include <algorithm>

#include "pipeline/backend/difference_operation.h"
#include "pipeline/base/gaussian.h"
#include "pipeline/difference/planes.h"

namespace nightjar::difference {

Science WithEvenBlur(Backend& backend, const Recipe& recipe, Science science, const StackSummary& stack,
                     std::span<const FrameResult> frames, Size frame_size) {
  // px^2 of the Gaussian that acts as a star with wings does.
  const auto variance_of = [&](double fwhm) {
    return 1.1 * std::pow(fwhm / kFwhmPerSigma / recipe.output_scale, 2);
  };
  const Size size = science.planes.science.size, grid = NodeGrid::SizeFor(size);
  std::vector<Node> nodes;
  std::vector<BlurringFrame> blurring;
  double mean = 0, total = 0;
  for (const FrameResult& frame : frames) {
    if (frame.status != FrameStatus::kStacked) continue;
    const Affine to_ideal =
        frame.registration.to_stack.Inverse().After(Affine::Shift(stack.bounds.x, stack.bounds.y));
    const SkyGrid optics{{}, frame.registration.distortion, frame_size};
    const Image<Node> own = NodesOf(size, [&](Point pixel) { return optics.Distorted(to_ideal(pixel)); });
    nodes.insert(nodes.end(), own.pixels().begin(), own.pixels().end());
    const double seeing = variance_of(std::isnan(frame.quality.fwhm) ? stack.fwhm : frame.quality.fwhm);
    blurring.push_back({{}, static_cast<float>(frame.weight), static_cast<float>(seeing)});
    mean += frame.weight * seeing, total += frame.weight;
  }
  mean /= total;
  // Derivatives say nothing of stars that are hardly wider than a pixel.
  if (!(mean > 0.7)) return science;
  const int count = static_cast<int>(blurring.size());
  const Plane<Node> all_nodes = backend.Table(nodes.data(), {grid.width, grid.height * count});
  for (int k = 0; k < count; ++k) {
    blurring[k].grid = {{all_nodes.data() + k * grid.area(), grid.width, grid.height}};
    blurring[k].seeing -= static_cast<float>(mean);
  }

  const Plane<BlurringFrame> table = backend.Table(blurring.data(), {count, 1});
  const Plane<float> light = science.planes.science;
  science.planes.science = Duplicate(backend, light),
  science.planes.variance = Duplicate(backend, science.planes.variance);
  // Other drops, and those that leave gaps, count here only for where a frame ends.
  const bool modelled = recipe.kernel == DrizzleKernel::kTurbo && recipe.pixfrac >= 0.7;
  const auto drop = static_cast<float>((modelled ? recipe.pixfrac : 1) / recipe.output_scale);
  backend.Run(EvenOutBlur{light, static_cast<float>(5 * stack.noise * std::pow(recipe.output_scale, 2)),
                          table.data(), count, frame_size, TurboDrop::Of(drop),
                          modelled ? (drop * drop + 1) / 12 : 0,
                          std::max(static_cast<int>(std::sqrt(mean / 1.5)), 1),
                          static_cast<float>(0.3 * mean), science.planes.science, science.planes.variance});
  return science;
}

}  // namespace nightjar::difference
