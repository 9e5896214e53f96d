// One way through the chain. The live stack is a pass that never ends, and finishing makes several. A pass
// supplies only what depends on the other frames.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "pipeline/astrometry/solution.h"
#include "pipeline/stacking/layout.h"
#include "pipeline/steps/calibrate.h"

namespace nightjar {

// What is remembered of a frame from pass to pass.
struct SweptFrame {
  StoredFrame stored;
  FrameResult result;
  std::optional<Level> level;  // of the calibrated frame
  std::optional<Alignment> alignment;
  std::string placement_warning;
  bool sharp_stars = false;                              // as in Reduction
  Image<CellLevel> survey;                               // the cells behind `level`
  std::vector<std::size_t> neighbours;                   // the records that last gave it a running sky
  std::shared_ptr<const astrometry::Solution> solution;  // null unless it was solved

  bool usable() const { return !result.excluded && result.status != FrameStatus::kFailed; }
  bool stacked() const { return result.status == FrameStatus::kStacked; }
};

// One for each frame of a Batch.
using BatchRecords = std::span<SweptFrame* const>;

struct Pass {
  using Hook = std::function<void(Reduction&, SweptFrame&)>;

  bool live = false;
  Persistence* persistence = nullptr;  // remembers the frames before
  Hook choose_sky;                     // gives a frame its neighbours
  Hook inspect;                        // may be absent; sees a frame both with its sky and without
  Hook place;                          // registers it; absent on a pass that knows the places

  // These two are absent on a pass that stacks nothing.
  // Gives a frame the light that the other frames lead one to expect. False when there is none.
  std::function<bool(Reduction&, SweptFrame&)> expect;
  Hook drizzle;  // gets rejected frames too

  // These two may be absent. They give the device work for the time that the host takes over a batch.
  std::function<void()> meanwhile;  // once the frames' cleaning is queued
  Hook foresee;                     // once a frame's stars are listed, before any of the batch is placed
};

}  // namespace nightjar
