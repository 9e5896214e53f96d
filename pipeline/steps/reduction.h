// One frame on its way through the chain. Each step reads what the earlier ones left here.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <map>
#include "pipeline/calibration/calibration_set.h"
#include "pipeline/detector/detector.h"
#include "pipeline/frame/colour.h"
#include "pipeline/registration/dither.h"
#include "pipeline/sources/star_list.h"
#include "pipeline/statistics/levels.h"

namespace nightjar {

// What an observation's frames together have shown of its sky.
struct SkyFindings {
  std::optional<bool> wide_object;  // one that the mesh would take light from; unset, each frame judges alone
  Image<float> patches;             // cells of the detector: up to 1 where the sky changes; may be empty
  bool few_positions = false;       // two or three in the dither

  // One frame's coarse cells less its sky. Every frame's sky is fitted beneath this same light, so that they
  // agree even where the sky is uncertain. Empty without a wide object.
  Image<CellLevel> wide_light;
  Affine to_wide_light;     // from the first frame's pixels to that frame's
  bool curved_sky = false;  // that frame's sky is a quadratic

  // The same for red, green and blue, where they have wide light of their own.
  std::vector<SkyFindings> colours;
};

struct Reduction {
  // From calibration.
  FrameInfo info;  // with the distortion that applies
  std::vector<std::string> cards;
  std::shared_ptr<const CalibrationSet> masters;
  DetectorModel detector;
  FramePlanes planes;
  Plane<float> calibrated;  // before the sky
  Level level;              // of `calibrated`

  // Given by whoever runs the chain.
  std::vector<std::shared_ptr<const SkyFrame>> neighbours;
  Plane<float> expected;      // the deep stack's light; may be null
  float tolerance = 1;        // the share by which a star's pixel may differ from it
  bool undersampled = false;  // its stars are as sharp as hits, and only `expected` can tell them apart
  double blur = 0;            // px^2 by which the frame's seeing is worse than the stack's
  bool mask_objects = false;  // by the marks of `expected`
  bool follow_drift = false;  // of the sky's pattern; needs `mask_objects`

  // From the sky.
  Plane<float> sky_free;  // planes.science, unless the recipe keeps the sky in that
  bool has_running_sky = false;
  double noise = NAN;  // ADU/s in one pixel

  StarList catalogue;
  std::vector<std::string> warnings;
  std::map<std::string, double> figures;  // that the steps measured, for the frame's result
  Plane<float> with_hits;  // `sky_free` before the cosmic-ray step, until a frame of sharp stars is placed

  // For cosmic rays and outliers.
  bool sharp_stars = false;  // they are about a pixel wide; a guess until they have been found
  bool has_peers = false;    // `expected` comes from more frames than this one
  Plane<float> sky_free_originals, science_originals;  // defined only at hits; dropped after the chain
  RejectionQuota quota = {};                           // of the stack that it is about to join

  // More for the sky, from whoever runs the chain.
  Image<CellLevel> survey;  // the cells behind `level`, less any off-source sky; may be empty
  SkyFindings findings;
  Affine to_first;             // to the first frame's pixels, once the frame's place is known
  bool off_source = false;     // its neighbours show another field
  bool few_positions = false;  // they are at too few dither positions to outvote each other's stars
  bool wants_stars = true;     // false on a pass that knows them

  // A colour frame's channels, which are monochrome frames of their own pixels: see steps/colour.h. The
  // frame's own `sky_free`, `planes` and `noise` are then their grey image's, and it has no `calibrated`.
  std::vector<Reduction> channels;
  ColourChannel channel;  // which this is, if it is one

  Rect untrimmed;  // from calibration, as UntrimmedBounds gives it

  // What loses its sky and its outliers, and is stacked: the channels, or else the frame itself.
  std::span<Reduction> parts() { return channels.empty() ? std::span(this, 1) : std::span(channels); }
  std::span<const Reduction> parts() const {
    return channels.empty() ? std::span(this, 1) : std::span(channels);
  }

  Size size() const { return {info.width, info.height}; }
  const Plane<float>& starlight() const { return with_hits ? with_hits : sky_free; }
  In<float> objects() const { return mask_objects ? expected : In<float>{}; }
};

// The steps take several frames at once, and queue work for all before they wait for any.
using Batch = std::span<Reduction>;

}  // namespace nightjar
