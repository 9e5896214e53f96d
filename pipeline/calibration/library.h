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

// What a master is called. No other master of its detector has the same name or id.
struct MasterLabel {
  // Such as "flat Ks 2048x2048 (7 frames from f1.fits)". If another would have the same, the id follows.
  std::string name;
  // Such as "flat-2026-01-14-5f3a9c1e". It comes from the earliest frame, so later ones do not change it.
  std::string id;
  std::string night;  // empty when the header has no time
  bool has_namesake = false;
};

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

  // Of the masters that the frames so far make.
  std::vector<MasterLabel> MasterLabels() const;
  std::vector<std::string> MasterNames() const;
  // These two take a name or an id. FailedPrecondition for a name that lacks the id that would tell which.
  absl::StatusOr<MasterLabel> FindMaster(const std::string& name) const;
  absl::StatusOr<Product> DownloadMaster(const std::string& name);

  MasterStore& masters() { return *masters_; }

 private:
  std::unique_ptr<MasterStore> masters_;
};

// What a science frame would lack, judged from headers alone: sentences such as "no flat for filter Ks".
std::vector<std::string> MissingCalibration(const FrameInfo& science,
                                            const std::vector<FrameInfo>& calibrations, const Recipe& recipe);

}  // namespace nightjar
