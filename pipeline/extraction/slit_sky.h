// From a calibrated frame to cells without sky and cosmic rays. These functions only queue work.
#pragma once

#include "pipeline/extraction/exposure.h"
#include "pipeline/extraction/scene.h"
#include "pipeline/extraction/slit_grid.h"
#include "pipeline/kernels/extraction_sky_removal.h"

namespace nightjar::extraction {

struct RawCells {
  Plane<float> value, variance, shot, across, along, level;
  Plane<Flags> flags;
  double seconds = 1;
  bool paired = false;
};

// `partner` may be null. One that is subtracted from several frames adds the same noise to each, which then
// does not average down, so its variance counts `partner_uses` times.
RawCells Straighten(const SlitGrid& grid, const Exposure& exposure, const Exposure* partner,
                    int partner_uses = 1);

struct Cleaning {
  bool subtract_sky = true, reject_cosmic_rays = true;
  bool rough = false;   // good enough to find the objects
  double seeing = NAN;  // the frame's FWHM, if it is known
  // A stack of the target's frames, if there is one; what turns it into this frame's electrons; and the
  // shift.
  Plane<float> stack;
  double stack_scale = 1, shift = 0;
};

struct SkyFreeFrame {
  Cells cells;
  Light objects;
  // Of FitLineSlopes. A nod has no leverage: the errors of its two fits are opposite, and cancel.
  Plane<float> leverage;
  Plane<SkyLevel> level;
  double seconds = 1;
  bool paired = false;
};

SkyFreeFrame RemoveSky(const SlitGrid& grid, const RawCells& raw, const Scene& scene,
                       const Cleaning& cleaning);

// For Cells::excess. A header's read noise leaves out dark current, pick-up and the masters' own noise.
float ExcessVariance(const FrameReport& report, const Options& options);

// How well that went.
class SkyCheck {
 public:
  SkyCheck(const SlitGrid& grid, const SkyFreeFrame& frame);

  // These wait for the device.
  void Fill(FrameReport& report);
  const Image<SkyLevel>& level() { return level_.Get(); }

 private:
  Pending<SkyVerdict> verdicts_;
  Pending<SkyLevel> level_;
  double seconds_;
};

}  // namespace nightjar::extraction
