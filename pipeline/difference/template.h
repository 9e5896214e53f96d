// A deep image of the field, brought onto the pixels of tonight's image.
#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "pipeline/detector/detector.h"
#include "pipeline/difference/sky_grid.h"
#include "pipeline/frame/frame.h"
#include "pipeline/kernels/template_warp.h"

namespace nightjar::difference {

// Tonight's image, without its sky: a stack or one frame. Its planes must not change while a Subtraction
// holds them.
struct Science {
  FramePlanes planes;  // none is null
  SkyGrid grid;
  double shot_variance = 0;  // what 1 ADU/s of light adds to the variance: 1 / GAIN
  bool cleared = true;       // its frames were scaled to a clear sky
};

// One source in both images. Each is measured on tonight's pixels.
struct StarPair {
  MeasuredStar science, reference;
};

struct TemplatePart;

// The template on tonight's pixels, in a unit of its own.
struct AlignedTemplate {
  FramePlanes planes;           // the variance is that of white noise, as SkyNoise gives it
  std::vector<StarPair> stars;  // unsaturated, and the brightest first
  double shift = 0;             // pixels by which the stars lay from where the two WCS put them
  bool has_shot_noise = false;  // in its variance

  std::shared_ptr<const TemplatePart> part;
  Image<Node> nodes;  // of a NodeGrid into the part
  double area = 1;    // of one of the part's pixels, in tonight's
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
  absl::Status Cover(const SkyGrid& tonight);

  Backend* backend_;
  std::shared_ptr<const RawFrame> raw_;
  SkyGrid grid_;
  std::shared_ptr<const TemplatePart> part_;
};

}  // namespace nightjar::difference
