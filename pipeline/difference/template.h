// A deep image of the field, brought onto the pixels of tonight's image.
#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "pipeline/detector/detector.h"
#include "pipeline/frame/frame.h"
#include "pipeline/kernels/stars.h"

namespace nightjar::difference {

// Where an image's zero-based pixels look.
struct SkyGrid {
  Wcs wcs;
  std::shared_ptr<const Distortion> distortion;  // null for none
  Size size;

  SkyPosition ToSky(Point pixel) const;
  // NaN on the far side of the sky.
  Point ToPixel(SkyPosition position) const;
};

// Tonight's image: a stack or one frame. Its planes must not change while a Subtraction holds them.
struct Science {
  FramePlanes planes;
  SkyGrid grid;
  double shot_variance = 0;  // what 1 ADU/s of light adds to the variance: 1 / GAIN
  bool has_sky = false;      // as with sky.method = "off"
};

// One source in both images. Each is measured on tonight's pixels.
struct StarPair {
  MeasuredStar science, reference;
};

// The part of a template that lies near the field, without its sky.
struct TemplatePart;

// The template on tonight's pixels, in its own units.
struct AlignedTemplate {
  FramePlanes planes;           // the variance is that of white noise which would hide a star as well
  std::vector<StarPair> stars;  // unsaturated, and the brightest first
  double shift = 0;             // pixels by which the stars lay from where the two WCS put them
  bool has_shot_noise = false;  // in its variance
  std::shared_ptr<const TemplatePart> part;
  Image<Point> nodes;  // where tonight's pixels lie in `part`: see kernels/template_warp.h
};

// Keeps what does not change from one image of a field to the next. For the back end's thread.
class Template {
 public:
  // `raw` is of FrameType::kTemplate.
  Template(Backend& backend, std::shared_ptr<const RawFrame> raw);

  const RawFrame& raw() const { return *raw_; }

  // The two WCS give a first guess, and the stars the rest. An error says, for the user, why the template
  // cannot serve. Waits for the device.
  absl::StatusOr<AlignedTemplate> AlignWith(const Science& science);

 private:
  Backend* backend_;
  std::shared_ptr<const RawFrame> raw_;
  std::shared_ptr<const TemplatePart> part_;
};

}  // namespace nightjar::difference
