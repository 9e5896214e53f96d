#include "server/insight/stack_access.h"

#include "pipeline/base/status.h"

namespace nightjar::insight {

double OutputScale(const ObservationHost& host) {
  const std::optional<Recipe> recipe = host.recipe();
  return recipe ? recipe->output_scale : 1;
}

double SeeingOf(const ObservationHost& host, const ObservationView& view) {
  return photometry::SeeingOf(view.live.fwhm, OutputScale(host));
}

photometry::FrameYield YieldOf(const FrameResult& result, std::optional<double> exposure,
                               double output_scale) {
  return {.exposure = exposure.value_or(NAN),
          .weight = result.status == FrameStatus::kStacked && result.product.empty() ? result.weight : 0,
          .fwhm = result.quality.fwhm / output_scale};
}

photometry::LayerCutter CutterOf(ObservationHost& host) {
  return [&host](const std::vector<std::string_view>& layers,
                 Rect region) -> absl::StatusOr<std::vector<photometry::Cutout>> {
    std::vector<photometry::Cutout> cutouts;
    NIGHTJAR_RETURN_IF_ERROR(host.Run([&](Engine& engine) -> absl::Status {
      for (const std::string_view layer : layers) {
        if (engine.Bounds(layer).empty()) return absl::FailedPreconditionError("there is no live stack yet");
        NIGHTJAR_ASSIGN_OR_RETURN(Image<float> pixels, engine.Sample(layer, region, 1));
        cutouts.push_back({region, std::move(pixels)});
      }
      return absl::OkStatus();
    }));
    return cutouts;
  };
}

BackgroundVisit::BackgroundVisit(std::shared_ptr<ObservationHost> host, std::size_t first,
                                 FrameVisitor visitor)
    : next_(first),
      thread_(
          [this, host = std::move(host), first, visitor = std::move(visitor)](const std::stop_token& stop) {
            const auto make = [&](Engine& engine) {
              next_ = engine.frames().size();
              return engine.VisitFrames(first, visitor);
            };
            status_ = host->RunJob(make, [&] { return stop.stop_requested(); });
            done_ = true;
          }) {}

}  // namespace nightjar::insight
