// What the engine reports about frames and stacks. NaN means not measured.
#pragma once

#include <array>
#include <cmath>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <cstdint>
#include <map>
#include "pipeline/base/image.h"
#include "pipeline/geometry/wcs.h"
#include "pipeline/results/step.h"

namespace nightjar {

enum class FrameStatus {
  kStacked,
  kCalibration,
  kRejected,  // reduced but left out of the stack, or an unusable calibration frame
  kFailed,    // could not be reduced
  kPending,   // enlisted, and not reduced yet
};

// How a frame's place in the stack was found.
enum class RegisteredBy { kNothing, kReference, kStars, kCorrelation, kHeader, kOff };
std::string_view NameOf(RegisteredBy method);

struct Quality {
  double sky_level = NAN;  // ADU/s
  double sky_noise = NAN;  // ADU/s in one pixel
  int star_count = 0;
  double fwhm = NAN;          // pixels
  double ellipticity = NAN;   // 1 - b/a
  double transparency = NAN;  // 1 for the clearest frames
};

struct Registration {
  RegisteredBy method = RegisteredBy::kNothing;
  std::shared_ptr<const Distortion> distortion;  // the one used; null for none
  Affine to_stack;                               // distortion-free frame pixels to stack coordinates
  Point centre;                                  // where the frame's centre falls, in stack coordinates
  Point shift;          // input pixels by which the frame's centre moves to lie on the stack's first frame
  double rotation = 0;  // degrees, anticlockwise
  double shift_error = NAN;     // pixels
  double rotation_error = NAN;  // degrees
  double residual = NAN;        // pixels, RMS over the matched stars
  int matched_stars = 0;
};

// One exposure of a fast camera's block. Small, since a series has tens of thousands.
struct ExposureResult {
  enum class Status : std::uint8_t {
    kStacked,
    kNotSharp,  // not among the share that lucky imaging keeps
    kLost,      // the target was not found in it
  };

  double time = NAN;                   // seconds from the start of the block's first exposure to its own
  float shift_x = NAN, shift_y = NAN;  // pixels by which it moves to lie on the stack
  float sky = NAN, noise = NAN;        // ADU/s in one pixel
  float flux = NAN;                    // ADU/s of the target
  float sharpness = NAN;               // ADU/s: a star's peak, or the step between pixels at edges
  Status status = Status::kLost;
};

struct FrameResult {
  std::string id;
  FrameStatus status = FrameStatus::kPending;
  std::string reason;  // why it was rejected or failed
  std::vector<std::string> warnings;
  bool provisional = false;  // reduced without a full sky; refinement replaces it
  bool excluded = false;     // by the user
  Quality quality;
  Registration registration;
  double weight = 0;         // in the stack, (ADU/s)^-2
  double stack_depth = NAN;  // StackSummary::depth once this frame was in
  StepSeconds seconds = {};  // of the live reduction
  // The values of its kind's figures, by name, apart from those that have a member above.
  std::map<std::string, double, std::less<>> figures;
  // The further product that it went into, such as "stack_2"; empty for the main one. Its registration is
  // then in that product's own pixels.
  std::string product;
  // For a block of a series, one for each of its exposures; otherwise null.
  std::shared_ptr<const std::vector<ExposureResult>> exposures;
};

// What the check of a finished stack against its own frames found.
enum class Verdict { kUnchecked, kGood, kDoubtful };
std::string_view NameOf(Verdict verdict);

// Where a star catalogue has put a stack.
struct SolvedField {
  SkyPosition centre;
  double scale = NAN;  // arcseconds in a pixel
  double angle = NAN;  // degrees east of north, of the y axis
  bool mirrored = false;
  int stars = 0;          // matched
  double residual = NAN;  // arcseconds, RMS over those
};

// A catalogue's magnitude is `magnitude` - 2.5 log10(total ADU/s) + `colour_term` (its colour - `colour`).
// One that was typed in has only the first member.
struct ZeroPoint {
  double magnitude = NAN, error = NAN;
  double colour_term = NAN, colour_term_error = NAN;
  double colour = NAN;  // the median of the field's stars
  int stars = 0;        // that it rests on
};

// What the observer has said about an observation, such as marks and a zero point, by key.
using Notes = std::map<std::string, std::string>;

// Stack coordinates are output pixels, with pixel (0, 0) of the first frame that the observation stacked at
// their origin. They last for the observation's life, so `bounds` may start below zero. Pixel (0, 0) of a
// product is (bounds.x, bounds.y). A kind that makes no image fills in `frames`, `exposure` and `warnings`.
struct StackSummary {
  Rect bounds;
  int frames = 0;       // stacked
  double exposure = 0;  // seconds
  double noise = NAN;   // ADU/s in one input pixel, where every frame overlaps
  double fwhm = NAN;    // input pixels
  double depth = NAN;   // ADU/s of a point source seen at 5 sigma
  double depth_magnitude = NAN;
  std::optional<Wcs> wcs;             // of stack coordinates
  std::vector<std::string> warnings;  // such as a missing flat
  // A finished stack lies on the pixels of its own first frame. When that is not the observation's first,
  // `bounds`, `wcs` and the frames' places are off by a fraction of a pixel, or turned, and this corrects
  // them.
  Affine to_observation;
  Verdict verdict = Verdict::kUnchecked;
  std::vector<std::string> doubts;  // the reasons for kDoubtful, which are among the warnings too
  std::optional<SolvedField> solved;
  ZeroPoint zero_point;  // the observer's, or else the recipe's, or else the catalogue's
};

}  // namespace nightjar
