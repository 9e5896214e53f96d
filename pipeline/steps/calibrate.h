#pragma once

#include "pipeline/calibration/master_store.h"
#include "pipeline/steps/reduction.h"

namespace nightjar {

class StarCatalog;
struct LineRepair;

// What every step of one observation works with.
struct ChainContext {
  Backend& backend;
  MasterStore& masters;
  const Recipe& recipe;
  std::shared_ptr<const Master> own_flat;         // from the night sky
  std::shared_ptr<const LineRepair> line_repair;  // null for none
  std::vector<FittedFlat> fitted_flats;           // where the pixels overrule the headers
  SkyFindings sky;
  const StarCatalog* catalog = nullptr;
  std::shared_ptr<const Distortion>
      optics;  // as the catalogue shows it, for frames that have none; may be null
};

// The start of the chain: everything up to ADU/s. The level is left for the caller to measure.
absl::StatusOr<Reduction> CalibrateFrame(const ChainContext& context, const RawFrame& raw);

// Remembers saturated pixels from frame to frame, which it must see in order of time.
class Persistence {
 public:
  Persistence() = default;
  // For a later part of a night whose first frame began at `epoch`, so that times are rounded as in the
  // whole.
  explicit Persistence(absl::Time epoch) : epoch_(epoch) {}

  void Apply(const ChainContext& context, Reduction& frame);

 private:
  std::vector<Plane<float>> tainted_until_;  // seconds from `epoch_`, for each part of a frame
  std::optional<absl::Time> epoch_;
  double clock_ = 0;  // stands in for frames that have no time
};

}  // namespace nightjar
