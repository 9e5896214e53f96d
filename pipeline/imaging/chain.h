// Imaging's chain, from a raw frame to a measured stack. Live stacks and finished ones both go through it.
#pragma once

#include "pipeline/checks/stack_check.h"
#include "pipeline/engine/engine.h"
#include "pipeline/imaging/pass.h"
#include "pipeline/stacking/stack.h"

namespace nightjar {

// Everything up to ADU/s, which is all that a frame needs to be the sky of others. Refuses a frame that is
// not of the observation's size.
absl::StatusOr<Reduction> CalibrateToFit(const ChainContext& context, const RawFrame& raw, Size size);

// Takes calibrated frames, whose levels are measured, as far as the pass goes.
void RunChain(const ChainContext& context, const Pass& pass, Batch frames, BatchRecords records);

// Two parts of RunChain, for a caller that has no neighbours to offer, or has kept frames from an earlier
// pass.
void ReduceFrames(const ChainContext& context, Batch frames, bool find_stars);
void CombineFrames(const ChainContext& context, const Pass& pass, Batch frames, BatchRecords records);

// `frames` are all those of the observation, and `names` what the header calls them. `to_observation` takes
// the stack's own coordinates to the observation's. With `evidence`, the stack is checked, and with
// `catalog` it is solved by its own stars.
Finished MeasureStack(const Stack& stack, std::vector<FrameResult> frames, std::span<const std::string> names,
                      const Affine& to_observation, const Notes& notes,
                      const checks::Evidence* evidence = nullptr, const StarCatalog* catalog = nullptr);

}  // namespace nightjar
