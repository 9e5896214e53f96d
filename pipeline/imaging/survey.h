// What finishing learns from a sample of the frames: faults of the detector to mend, and evidence by which to
// check the stack.
#pragma once

#include <optional>
#include <span>

#include "pipeline/checks/stack_check.h"
#include "pipeline/engine/coroutine_job.h"
#include "pipeline/imaging/pass.h"
#include "pipeline/steps/lines.h"

namespace nightjar {

class FrameSurvey {
 public:
  // On the first pass. It looks at one frame, from the middle of `records`.
  void Inspect(const ChainContext& context, std::span<const SweptFrame> records, const Reduction& frame,
               const SweptFrame& record);

  // After that pass. Where no frame from the middle on could be reduced, it reduces an earlier one again.
  void InspectIfMissed(const ChainContext& context, std::span<SweptFrame> records, Size size);

  // Once the frames are aligned. `subjects` has each record's stars.
  void TakeStars(std::span<const SweptFrame> records, std::span<const Subject> subjects, Rect bounds);

  // If that frame made it worth while, reduces a few more, and sets the context's `line_repair` from them.
  CoroutineJob FindLineRepair(ChainContext& context, std::span<SweptFrame> records, Size size);

  checks::Evidence evidence();

 private:
  void Measure(const ChainContext& context, const Reduction& frame);
  void SampleLines(const ChainContext& context, std::span<SweptFrame> records, Size size, std::size_t index);

  std::optional<double> exposure_;
  std::optional<std::size_t> middle_;
  bool inspected_ = false;
  LineSample lines_;
  Pending<CellLevel> sky_;
  std::vector<checks::FrameStars> stars_;
};

}  // namespace nightjar
