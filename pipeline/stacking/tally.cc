#include "pipeline/stacking/tally.h"

namespace nightjar {
namespace {

// Stack pixels. So thin a sliver of a drop is only the error of registration.
constexpr float kSliver = 0.02f;

}  // namespace

RejectionQuota RejectionTally::NextTurn(Backend& backend, Rect grid, const Affine& to_stack,
                                        const Reduction& frame) {
  if (grid != grid_) {
    const StepScope step(backend, Step::kReject);
    const auto grown = backend.Zeros<std::uint32_t>({grid.width, grid.height});
    if (tallies_) backend.Run(Paste<std::uint32_t>{tallies_, grid_.x - grid.x, grid_.y - grid.y, grown});
    tallies_ = grown, grid_ = grid;
  }
  turn_ = turn_ % 0xffff + 1;
  return {.map = MappingOf(frame.info.distortion.get(), Affine::Shift(-grid.x, -grid.y).After(to_stack)),
          .turn = turn_,
          .tallies = tallies_};
}

void RejectionTally::Admit(Backend& backend, const DeepModel& model, const Affine& to_model,
                           Reduction& frame) {
  RejectionQuota& quota = frame.quota = NextTurn(backend, model.grid, to_model, frame);
  quota.reach = 1 - kSliver, quota.depth = model.depth, quota.per_depth = 0.5f;
}

void RejectionTally::Admit(Backend& backend, const Accumulator& stack, const Affine& to_stack,
                           double output_scale, double weight, Reduction& frame) {
  RejectionQuota& quota = frame.quota = NextTurn(backend, stack.grid(), to_stack, frame);
  quota.reach = static_cast<float>(0.5 + 0.5 / output_scale) - kSliver, quota.depth = stack.weight();
  quota.per_depth = static_cast<float>(1 / (weight * output_scale * output_scale));
}

}  // namespace nightjar
