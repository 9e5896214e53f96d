// How many frames rejection has taken from each pixel of a stack, so that it never takes most of them.
#pragma once

#include "pipeline/stacking/deep_model.h"

namespace nightjar {

// Each Admit sets the frame's `quota`, which must be used before the next frame's.
class RejectionTally {
 public:
  // Half of the model's frames may go.
  void Admit(Backend& backend, const DeepModel& model, const Affine& to_model, Reduction& frame);
  // As many may go as the stack has kept so far, counted in frames of this one's `weight`.
  void Admit(Backend& backend, const Accumulator& stack, const Affine& to_stack, double output_scale,
             double weight, Reduction& frame);

 private:
  RejectionQuota NextTurn(Backend& backend, Rect grid, const Affine& to_stack, const Reduction& frame);

  Rect grid_;
  Plane<std::uint32_t> tallies_;
  std::uint32_t turn_ = 0;
};

}  // namespace nightjar
