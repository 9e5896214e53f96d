#include "server/insight/yields.h"

#include "server/insight/stack_access.h"

namespace nightjar::insight {

void Yields::Update(const ObservationHost& host, const ObservationView& view) {
  constexpr std::uint64_t kMultiplier = 0x100000001b3;  // FNV's prime; stored tracks depend on it
  if (view.generation != generation_) *this = {}, generation_ = view.generation;
  if (seen_ >= view.frames) return;
  const double scale = OutputScale(host);
  for (const FrameView& frame : host.Frames(seen_, view.frames - seen_)) {
    ++seen_;
    photometry::FrameYield yield = YieldOf(frame.result, frame.exposure, scale);
    if (frame.start) yield.start = absl::ToDoubleSeconds(*frame.start - absl::UnixEpoch());
    if (yield.weight > 0) checksums_.push_back((checksums_.back() ^ seen_) * kMultiplier);
    stack_.Add(yield);
    if (frame.result.status == FrameStatus::kPending || frame.result.excluded) continue;
    if (recent_.size() == photometry::kRecentFrames) recent_.erase(recent_.begin());
    recent_.push_back(yield);
  }
}

}  // namespace nightjar::insight
