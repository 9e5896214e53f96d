#include "pipeline/imaging/observation.h"

#include "pipeline/imaging/kind.h"

namespace nightjar {

Observation::Observation(Device& device, CalibrationLibrary& library, Recipe recipe)
    : engine_(ImagingKind().make_engine({ImagingKind(), device, library, std::move(recipe)})) {}

std::unique_ptr<Job> Observation::Finish(FinishOptions options) {
  const auto on_finished = [on_stack = std::move(options.on_stack)](Finished finished) {
    if (!on_stack) return;
    on_stack({finished.products.empty() ? Product() : std::move(finished.products.front()),
              std::move(finished.summary), std::move(finished.frames)});
  };
  return engine_->Finish({std::move(options.on_reduced_frame), on_finished});
}

}  // namespace nightjar
