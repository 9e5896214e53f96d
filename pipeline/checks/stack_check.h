// The test of a finished stack against its own frames.
#pragma once

#include <optional>
#include <vector>

#include "pipeline/checks/stars.h"
#include "pipeline/stacking/stack.h"

namespace nightjar::checks {

// What finishing keeps of the frames for this.
struct Evidence {
  std::vector<FrameStars> stars;              // of a few of them
  std::optional<Image<CellLevel>> frame_sky;  // of one, before its sky was subtracted
};

class StackCheck {
 public:
  // Starts the measurements on the device, so that they overlap the download.
  StackCheck(const Stack& stack, const Stack::Planes& planes);

  // Puts the verdict and its reasons into the summary and the header.
  void Conclude(const Evidence& evidence, std::span<const FrameResult> frames, Product& product,
                StackSummary& summary);

 private:
  const Stack& stack_;
  double noise_;  // of one output pixel in a single frame
  Pending<MeasuredStar> stars_;
  Pending<CellLevel> science_, variance_;
};

}  // namespace nightjar::checks
