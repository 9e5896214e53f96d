#pragma once

#include <memory>
#include <string>
#include <vector>

#include "pipeline/engine/engine.h"
#include "pipeline/results/alerts.h"

namespace nightjar {

// The engine's state, as the worker last saw it.
struct EngineReport {
  StackSummary summary;
  std::vector<Rect> bounds;  // of each of the kind's layers
  Places new_places;
  std::shared_ptr<const Alerts> alerts;  // null for none
  std::string problem;                   // why idle work has failed
  // As in ObservationView.
  bool refining = false, rebuilding = false, partial = false, has_latest_frame = false;
  bool resident = false;  // as in LiveRecord
  bool stack_changed = false, frame_changed = false;
  const std::vector<FrameResult>* rewritten = nullptr;  // when earlier frames have new results
};

}  // namespace nightjar
