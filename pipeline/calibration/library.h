#pragma once

#include <memory>
#include <string>
#include <vector>

#include "pipeline/backend/device.h"
#include "pipeline/frame/frame.h"
#include "pipeline/products/product.h"
#include "pipeline/recipe/recipe.h"
#include "pipeline/results/results.h"

namespace nightjar {

class MasterStore;

// The calibration frames of one detector, and the masters made from them. It outlives the observations
// that use it.
class CalibrationLibrary {
 public:
  explicit CalibrationLibrary(Device& device);
  ~CalibrationLibrary();

  // Takes a bias, dark, flat, off-source sky, bad-pixel map or linearity cube, raw or a master. `raw` is
  // what `frame.load` gives; without `load` the library keeps `raw`. Frames that the user named
  // (`preferred`) are used before any others of their type, whatever their headers say. A saturated or
  // empty frame comes back rejected, with the reason.
  absl::StatusOr<FrameResult> Add(StoredFrame frame, std::shared_ptr<const RawFrame> raw,
                                  const Recipe& recipe, bool preferred = false);

  // Idle work: combines one master that new frames have outdated, so that no science frame waits for it.
  bool NeedsPreparing() const;
  absl::Status Prepare();

  // Names of the masters that the frames so far make, such as "flat Ks 2048x2048 (7 frames)".
  std::vector<std::string> MasterNames() const;
  absl::StatusOr<Product> DownloadMaster(const std::string& name);

  MasterStore& masters() { return *masters_; }

 private:
  std::unique_ptr<MasterStore> masters_;
};

// What a science frame would lack, judged from headers alone: sentences such as "no flat for filter Ks".
std::vector<std::string> MissingCalibration(const FrameInfo& science,
                                            const std::vector<FrameInfo>& calibrations, const Recipe& recipe);

}  // namespace nightjar
