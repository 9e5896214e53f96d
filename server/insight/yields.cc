#include "server/insight/yields.h"

#include <algorithm>

#include "server/insight/stack_access.h"

namespace nightjar::insight {

void Yields::Update(const ObservationHost& host, const ObservationView& view) {
  std::vector<bool> before;
  if (view.generation != generation_) {
    generation_ = view.generation;
    before.swap(stacked_);
    recent_.clear(), stack_ = {};
  }
  if (stacked_.size() >= view.frames) return;
  const double scale = OutputScale(host);
  for (const FrameView& frame : host.Frames(stacked_.size(), view.frames - stacked_.size())) {
    photometry::FrameYield yield = YieldOf(frame.result, frame.exposure, scale);
    if (frame.start) yield.start = absl::ToDoubleSeconds(*frame.start - absl::UnixEpoch());
    stacked_.push_back(yield.weight > 0);
    stack_.Add(yield);
    if (frame.result.status == FrameStatus::kPending || frame.result.excluded) continue;
    if (recent_.size() == photometry::kRecentFrames) recent_.erase(recent_.begin());
    recent_.push_back(yield);
  }
  if (before.size() > stacked_.size() || !std::equal(before.begin(), before.end(), stacked_.begin()))
    ++edition_;
}

}  // namespace nightjar::insight
