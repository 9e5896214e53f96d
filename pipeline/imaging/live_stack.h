// The stack as it grows: each frame is reduced at once, from the frames before it.
#pragma once

#include <deque>
#include <optional>

#include <functional>
#include "pipeline/imaging/coordinates.h"
#include "pipeline/imaging/pass.h"
#include "pipeline/imaging/solving.h"
#include "pipeline/imaging/source_list.h"
#include "pipeline/sky/neighbours.h"
#include "pipeline/stacking/consistency.h"
#include "pipeline/stacking/expectation.h"
#include "pipeline/stacking/stack.h"

namespace nightjar {

class LiveStack {
 public:
  explicit LiveStack(ChainContext context);
  // Carries on from a finished stack.
  LiveStack(ChainContext context, Registrar registrar, Stack stack, ConsistencyCheck consistency = {});

  struct Outcome {
    FrameResult result;
    std::optional<Reduction> frame;  // unless it failed
    bool restarted = false;          // the reference moved to another field, and the earlier frames are gone
    bool anchored = false;           // the stack began with this frame
    bool tied = false;               // and it did so in the coordinates of a known frame
    bool needs_optics = false;       // it shows a distortion that only refinement can take out
  };

  // A stack that begins asks `known` for frames whose coordinates it should keep.
  using KnownFrames = std::function<std::vector<KnownFrame>()>;
  Outcome Add(const RawFrame& raw, const KnownFrames& known = {});
  // Takes a frame that is already in the stack as sky for the coming ones. With `reduce`, also gives it
  // reduced, to be shown. A frame whose `quality` is inconsistent is no sky.
  std::optional<Reduction> Remember(const RawFrame& raw, const Quality& quality, bool reduce);

  const ChainContext& context() const { return context_; }
  const Stack& stack() const { return stack_; }
  astrometry::Locator& locator() { return locator_; }
  // How many earlier frames Remember is worth calling for.
  std::size_t memory() const;

 private:
  absl::StatusOr<Reduction> Calibrate(const RawFrame& raw);
  // False while the frame has fewer neighbours than later ones will.
  bool ChooseSky(Reduction& frame, const std::shared_ptr<SkyFrame>& own);
  // Empty for a frame that fits the latest ones.
  std::string JudgeFit(const FrameInfo& frame, const Quality& quality);
  void Keep(std::shared_ptr<SkyFrame> sky);
  // False for a frame that does not fit the latest ones.
  bool Place(const Reduction& frame, SweptFrame& record, const KnownFrames& known, Outcome& outcome);
  bool ExpectFromStack(Reduction& frame, const SweptFrame& record);

  ChainContext context_;
  Registrar registrar_;
  astrometry::Locator locator_;
  FrameZeroPoints zero_points_;
  Stack stack_;
  ConsistencyCheck consistency_;
  int field_ = -1;  // that `stack_` is of
  std::optional<Size> size_;
  std::deque<std::shared_ptr<SkyFrame>> recent_;  // the latest first
  std::vector<std::string> recent_masters_;       // the frames behind them
  OffSourceSky off_source_;
  Persistence persistence_;
  RejectionTallies tally_;
  bool sharp_stars_ = false;  // in the last frame, and so probably in the next
};

}  // namespace nightjar
