#include "pipeline/checks/stack_check.h"

#include "pipeline/checks/losses.h"
#include "pipeline/checks/sky.h"
#include "pipeline/statistics/fitting.h"

namespace nightjar::checks {
namespace {

// Stars must stand still, in a stack without a sky, and be sampled by its pixels.
bool HasStarsToCompare(const Recipe& recipe) {
  return recipe.motion.empty() && recipe.sky_method != SkyMethod::kOff &&
         recipe.registration != RegistrationMethod::kOff && recipe.output_scale <= 1 &&
         (recipe.kernel != DrizzleKernel::kPoint || recipe.output_scale == 1);
}

}  // namespace

StackCheck::StackCheck(const Stack& stack, const Stack::Planes& planes)
    : stack_(stack), noise_(stack.Summary().noise * std::pow(stack.recipe().output_scale, 2)) {
  Backend& backend = stack.backend();
  const Size size = planes.science.size;
  // Fine enough for a shadow of dust, and few enough for the host.
  const int cell = std::max(16, std::max(size.width, size.height) / 48), row_step = cell / 16 | 1;
  science_ = StartMeasuringCells(backend, planes.science, GridOf(size, cell), row_step);
  variance_ = StartMeasuringCells(backend, planes.variance, GridOf(size, cell), row_step);
  // Only stars that a single frame shows are of use.
  noise_ *= std::sqrt(stack.frames());
  if (HasStarsToCompare(stack.recipe()))
    stars_ = StartFindingStars(backend, planes.science, planes.flags, stack.recipe().star_sigma * noise_);
}

void StackCheck::Conclude(const Evidence& evidence, std::span<const FrameResult> frames, Product& product,
                          StackSummary& summary) {
  const Recipe& recipe = stack_.recipe();
  Findings findings;
  if (stars_.started()) {
    const StarList stars = MakeStarList(stars_.Get(), nullptr, noise_, 0, recipe.star_sigma * noise_);
    // A filled value is the mean of pixels that lie one away.
    const double blur = product.colours.empty() ? 0 : 0.6 * FilledShare(product);
    CheckStars(stars, evidence.stars, summary.fwhm, blur, recipe, findings);
  }
  const SkyCells cells{science_.Get(), variance_.Get(), {product.science.width, product.science.height}};
  CheckNoise(cells, recipe, findings);
  CheckLostPixels(product, stack_.whole_weight(), findings);
  CheckLostFrames(frames, findings);
  if (evidence.frame_sky) CheckVignetting(*evidence.frame_sky, findings);
  if (recipe.sky_method != SkyMethod::kOff) {
    std::vector<double> skies;
    for (const FrameResult& frame : frames) skies.push_back(frame.quality.sky_level);
    CheckShadows(cells, Median(skies) * std::pow(recipe.output_scale, 2), findings);
    CheckEdges(cells, findings);
  }
  findings.Conclude(summary, {&product, 1});
}

}  // namespace nightjar::checks
