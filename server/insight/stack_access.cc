#include "server/insight/stack_access.h"

#include <algorithm>

#include "pipeline/base/status.h"

namespace nightjar::insight {
namespace {

absl::StatusOr<photometry::Cutout> Cut(Observation& observation, Layer layer, Rect region) {
  if (observation.Bounds(layer).empty()) return absl::FailedPreconditionError("there is no live stack yet");
  NIGHTJAR_ASSIGN_OR_RETURN(Image<float> pixels, observation.Sample(layer, region, 1));
  return photometry::Cutout{region, std::move(pixels)};
}

}  // namespace

double OutputScale(const ObservationHost& host) {
  const std::optional<Recipe> recipe = host.recipe();
  return recipe ? recipe->output_scale : 1;
}

double SeeingOf(const ObservationHost& host, const ObservationView& view) {
  constexpr double kUsual = 3, kNarrowest = 1.5, kWidest = 60;
  return std::clamp((view.live.fwhm > 0 ? view.live.fwhm : kUsual) / OutputScale(host), kNarrowest, kWidest);
}

photometry::FrameYield YieldOf(const FrameResult& result, std::optional<double> exposure,
                               double output_scale) {
  return {.exposure = exposure.value_or(NAN),
          .weight = result.status == FrameStatus::kStacked ? result.weight : 0,
          .fwhm = result.quality.fwhm / output_scale};
}

absl::StatusOr<photometry::Cutout> CutLayer(ObservationHost& host, Layer layer, Rect region) {
  photometry::Cutout cutout;
  NIGHTJAR_RETURN_IF_ERROR(host.Run([&](Observation& observation) -> absl::Status {
    NIGHTJAR_ASSIGN_OR_RETURN(cutout, Cut(observation, layer, region));
    return absl::OkStatus();
  }));
  return cutout;
}

absl::StatusOr<photometry::StackCutout> CutStack(ObservationHost& host, Rect region) {
  photometry::StackCutout stack;
  NIGHTJAR_RETURN_IF_ERROR(host.Run([&](Observation& observation) -> absl::Status {
    NIGHTJAR_ASSIGN_OR_RETURN(stack.science, Cut(observation, Layer::kStack, region));
    NIGHTJAR_ASSIGN_OR_RETURN(stack.weight, Cut(observation, Layer::kStackWeight, region));
    NIGHTJAR_ASSIGN_OR_RETURN(stack.variance, Cut(observation, Layer::kStackVariance, region));
    return absl::OkStatus();
  }));
  return stack;
}

BackgroundVisit::BackgroundVisit(std::shared_ptr<ObservationHost> host, std::size_t first,
                                 FrameVisitor visitor)
    : next_(first),
      thread_(
          [this, host = std::move(host), first, visitor = std::move(visitor)](const std::stop_token& stop) {
            const auto make = [&](Observation& observation) {
              next_ = observation.frames().size();
              return observation.VisitFrames(first, visitor);
            };
            status_ = host->RunJob(make, [&] { return stop.stop_requested(); });
            done_ = true;
          }) {}

}  // namespace nightjar::insight
