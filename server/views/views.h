// Copies of the daemon's state, which any thread may read without troubling a worker.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <span>
#include "absl/time/time.h"
#include "pipeline/engine/kind.h"
#include "pipeline/frame/frame.h"
#include "pipeline/results/results.h"
#include "server/base/latency.h"

namespace nightjar {

struct FrameView {
  FrameResult result;
  std::string workspace, detector;
  std::string observation_id;  // empty for calibration and unreadable frames
  std::string path;            // as the client found it; may be empty
  FrameType type = FrameType::kUnknown;
  std::optional<absl::Time> start;
  std::optional<double> exposure;  // seconds
  absl::Time received;             // by the daemon's clock
  Latency latency;
  const Kind* kind = nullptr;  // of its observation, which says what figures it has
  double zero_point = NAN;     // the observation's

  std::span<const Figure> figures() const { return kind ? kind->figures : std::span<const Figure>(); }
};

enum class ObservationState { kOpen, kFinishing, kFinished };

struct ObservationView {
  std::string id;
  std::string name;  // safe in a file name; not unique
  std::string workspace, detector, target, filter, recipe, device;
  std::string night;           // of its first frame, as NightOf names it; until then, of its opening
  std::string kind_name;       // empty before the first frame
  const Kind* kind = nullptr;  // null too when this daemon does not have it
  // Those of the finishing while kFinished, and otherwise all that the kind makes. The main one is first.
  std::vector<std::string> products;
  ObservationState state = ObservationState::kOpen;
  absl::Time opened, updated;

  // These grow across restarts too, and stay below 2^53.
  std::uint64_t revision = 0;         // with any change
  std::uint64_t stack_revision = 0;   // the revision at which the live stack's pixels last changed
  std::uint64_t finish_revision = 0;  // the same for the finished stack
  std::uint64_t frame_revision = 0;   // the same for the latest reduced frame
  std::uint64_t generation = 0;       // the same for the results of earlier frames
  std::uint64_t search_revision = 0;  // the same for the alerts, and the layers of their search

  std::size_t frames = 0;
  std::array<std::size_t, 5> frames_by_status = {};  // indexed by FrameStatus
  bool refining = false;                             // the live stack has frames to replace
  // `live` does not yet follow an exclusion, or frames that came while the stack was off the device.
  bool rebuilding = false;
  // The device lacks some or all of the stack that `live` tells of, until somebody watches it.
  bool partial = false;
  bool has_finished_products = false;
  bool has_latest_frame = false;
  double zero_point = NAN;    // the observer's, or else the recipe's, or else the catalogue's
  std::string template_name;  // as in Alerts
  int candidates = 0;         // that stand

  StackSummary stack;                           // the finished stack's while kFinished, otherwise `live`
  std::map<std::string, StackSummary> further;  // while kFinished: of the further products, by name
  StackSummary live;                            // of what Engine::Sample shows, unless `partial`
  // Of each of the kind's layers. None, or empty, while the engine is released or not yet rebuilt.
  std::vector<Rect> bounds;

  Rect BoundsOf(std::string_view layer) const {
    for (std::size_t k = 0; k < bounds.size(); ++k) {
      if (kind->layers[k].name == layer) return bounds[k];
    }
    return {};
  }
};

// New values by key; nullopt removes a note.
using NoteChanges = std::map<std::string, std::optional<std::string>>;

}  // namespace nightjar
