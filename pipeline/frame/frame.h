// A raw frame of one detector: what its header says, and its pixels as the camera wrote them.
#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "pipeline/base/image.h"
#include "pipeline/frame/pixel_type.h"
#include "pipeline/geometry/site.h"
#include "pipeline/geometry/wcs.h"

namespace nightjar {

struct SpectrographSetup;  // in spectrograph_setup.h

enum class FrameType {
  kUnknown,
  kScience,
  kBias,
  kDark,
  kFlat,
  kSky,        // off source
  kBadPixels,  // a map: anything but 0 is bad
  kLinearity,  // a cube: plane k holds each pixel's coefficient of v^(k + 1)
  kArc,        // a spectrograph's line lamp
  kStandard,   // a star's spectrum that calibrates the flux or the telluric bands
  kTemplate,   // a deep image of a field, to subtract; see instrument/template_file.h
};

enum class RowOrder { kUnstated, kBottomUp, kTopDown };

enum class FlatKind { kLampOn, kLampOff, kTwilight };

// One stored array. Its value is bzero + bscale * stored; floats that are not finite are undefined.
struct RawImage {
  PixelType type = PixelType::kUint16;
  bool big_endian = false;
  int width = 0, height = 0, planes = 1;
  double bscale = 1, bzero = 0;
  std::optional<std::int64_t> blank;  // the stored integer that means undefined
  SharedBytes pixels;                 // exactly width * height * planes values
};

// The part of one array that one amplifier read, and where it goes in the trimmed frame.
struct Amplifier {
  int image = 0;     // index into RawFrame::images
  Rect data;         // in that array
  Rect overscan;     // in that array, beside or above `data`; empty for none
  int x = 0, y = 0;  // lowest corner in the trimmed frame
  bool flip_x = false, flip_y = false;
  std::optional<double> gain;        // e/ADU
  std::optional<double> read_noise;  // e, for one coadd
  std::optional<double> saturation;  // raw ADU, for one coadd
  std::optional<double> ceiling;     // raw ADU, all coadds: the most that a pixel can hold
};

// What another program has already taken out of a frame.
struct AppliedCalibration {
  bool bias = false, dark = false, flat = false;

  bool operator==(const AppliedCalibration&) const = default;
};

// What a frame's values mean, as far as its header and a sample of its pixels tell.
struct ValueMeaning {
  double level = NAN, noise = NAN;  // raw ADU, of the sample; the noise includes any fixed pattern
  double step = 1;                  // ADU between values: 16 for 12 bits shifted into 16, and 0 for fractions
  double pedestal = 0;              // ADU that a program had added, and that are already taken off
  bool counts = true;               // false where no gain applies, as to a physical unit

  // Cards are quoted for messages, as in "CCDGAIN is '20'".
  std::string gain_card, coadds_card;
  bool gain_may_be_setting = false;
  // What the gain is to be multiplied by if its card is meant for the other side of the shift of bits.
  double other_gain_factor = 1;
  // The coadds by which the values were multiplied as an average, if they may be a sum already.
  int doubted_average = 1;
  // Of a part of a long calibration cube: the exposures that it is the mean of, which lowers its noise.
  int mean_of = 1;
};

// Small enough to keep for every frame of a night. Empty text and nullopt mean unknown.
struct FrameInfo {
  std::string name;  // the file or id that messages call it by
  FrameType type = FrameType::kUnknown;
  FlatKind flat_kind = FlatKind::kLampOn;
  bool is_master = false;   // already combined: gets neither overscan nor linearity
  std::string type_reason;  // the evidence for `type`, such as "IMAGETYP is 'Light Frame'"

  std::string profile;         // the instrument profile's name
  std::string profile_recipe;  // its layer of the recipe, as TOML; ResolveRecipe applies it

  std::string detector;
  std::string telescope, instrument, target, filter;
  std::string sensor;     // the header's name for the chip; two that are known and differ are two cameras
  bool infrared = false;  // picks the default recipe

  int width = 0, height = 0;  // pixels, trimmed and joined
  int bin_x = 1, bin_y = 1;
  int window_x = 0, window_y = 0;            // corner on the detector, in the header's own convention
  RowOrder row_order = RowOrder::kUnstated;  // as stored; the amplifiers' flips have undone it
  std::string read_mode;
  std::string gain_setting;           // compared as text when calibrations are matched
  std::optional<double> temperature;  // detector, degrees Celsius

  std::optional<double> exposure;  // seconds, all coadds
  int coadds = 1;                  // the pixels hold the sum of this many exposures
  std::optional<absl::Time> start;

  std::optional<SkyPosition> pointing;
  std::optional<Point> dither;                   // telescope offset in arcseconds: east, north
  std::optional<double> pixel_scale;             // arcseconds per pixel
  std::optional<Wcs> wcs;                        // of the pixels that `distortion` gives
  std::shared_ptr<const Distortion> distortion;  // null for none

  std::optional<double> airmass;
  std::string unit;  // of the reduced frame, as BUNIT; empty for ADU/s
  AppliedCalibration applied;
  std::string possible_filter;          // without `filter`: what a card of an unknown keyword suggests
  std::string serial_number;            // of the camera
  std::optional<double> focal_length;   // mm
  std::optional<double> rotator_angle;  // degrees
  // The keyword and the value of each card that sets or states the gain.
  std::vector<std::pair<std::string, std::string>> gain_cards;

  // The evidence that the light is dispersed; empty for an image. Imaging takes no such frame.
  std::string spectrum_reason;
  bool type_inferred = false;  // no type keyword, profile or flag gave `type`

  // The colours of the trimmed frame's pixels (0, 0), (1, 0), (0, 1) and (1, 1), such as "RGGB". Empty unless
  // the frame is a colour mosaic.
  std::string bayer_pattern;
  bool rgb = false;  // the planes are red, green and blue
  // Above 0, the frame is a block of a fast camera's series, and its planes are so many exposures. `exposure`
  // is then that of each, and `start` that of the first.
  int series_length = 0;
  std::shared_ptr<const SpectrographSetup> spectrograph;  // null for an image

  // For a pattern that the recipe gives: the trimmed frame's pixel (0, 0) lies in an odd column or row of the
  // stored array if these are 1.
  int bayer_x = 0, bayer_y = 0;
  std::string bayer_doubt;         // why `bayer_pattern`, or the lack of one, may be wrong; for the user
  bool bayer_from_pixels = false;  // no card speaks of a mosaic

  std::optional<Site> site;  // of the observatory

  bool is_spectrum() const { return !spectrum_reason.empty(); }

  double equinox = 2000;  // years, of `pointing`; before 1984 it is FK4's

  // Of the exposure; nullopt without a start.
  std::optional<absl::Time> middle() const {
    return start ? std::optional(*start + absl::Seconds(0.5 * exposure.value_or(0))) : std::nullopt;
  }
};

struct RawFrame {
  FrameInfo info;
  std::vector<RawImage> images;
  std::vector<Amplifier> amplifiers;  // at least one; together they cover the trimmed frame
  std::vector<std::string> warnings;  // guesses made while reading, for the user
  std::vector<std::string> cards;     // the header, 80 characters a card, for the reduced frame to inherit
  ValueMeaning values;
  // For a block of a series: when each exposure began, in seconds after `info.start`. Empty if unknown.
  std::vector<double> series_times;
};

// A frame that can be read again, as refinement and finishing need.
struct StoredFrame {
  std::string id;  // unique within its detector
  FrameInfo info;
  // Called on the worker's thread. Null when the frame was not kept.
  std::function<absl::StatusOr<std::shared_ptr<const RawFrame>>()> load;
  // Whether `load` would wait for a disk. If so, it may also be called early, on any thread. May be null.
  std::function<bool()> is_on_disk;
};

}  // namespace nightjar
