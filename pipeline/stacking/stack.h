// A stack: its layout, its pixels, and the totals for its header.
#pragma once

#include <string>
#include <vector>

#include "pipeline/results/zero_point.h"
#include "pipeline/stacking/accumulator.h"
#include "pipeline/stacking/colour_sums.h"
#include "pipeline/stacking/layout.h"

namespace nightjar {

class Stack {
 public:
  Stack(Backend& backend, const Recipe& recipe);

  Layout& layout() { return layout_; }
  const Layout& layout() const { return layout_; }
  const Accumulator& pixels() const { return pixels_; }
  // Of colour frames, which leave `pixels` empty.
  const std::optional<ColourSums>& colours() const { return colours_; }
  Rect bounds() const {
    return (colours_ ? colours_->of(kColours - 1) : pixels_).grid().empty() ? Rect{} : layout_.bounds();
  }
  const FrameInfo& first_frame() const { return first_; }
  int frames() const { return frames_; }
  double fwhm() const { return fwhm_sum_ / fwhm_weight_; }  // pixels; NaN without stars
  // What 1 ADU/s of light adds to the variance, where all frames overlap.
  double shot_variance() const { return shot_sum_ / (weight_ * weight_); }

  // Counts an admitted frame in, and notes its weight and the depth in its result. `undithered` is how many
  // frames put the same detector pixels on the same sky. The caller passes the result to Drizzle.
  DrizzleInput Count(const Reduction& frame, const Alignment& alignment, double undithered,
                     FrameResult& result);
  void Drizzle(std::span<const DrizzleInput> frames);
  // Both, for one dithered frame. If memory runs out it is neither counted nor drizzled, and may come again.
  void Add(const Reduction& frame, const Alignment& alignment, FrameResult& result);
  void Warn(const std::string& warning);

  StackSummary Summary() const;
  // `frames` are listed in its header.
  Product Download(std::span<const FrameResult> frames, std::span<const std::string> names) const;

  // The same in two halves, for a caller that measures the planes on the device.
  struct Planes : FramePlanes {
    Plane<float> weight;
    std::optional<ResolvedColours> colours;  // of which the others are the grey image
  };
  Planes Resolve() const;
  Product Download(const Planes& planes, std::span<const FrameResult> frames,
                   std::span<const std::string> names) const;

  Backend& backend() const { return *backend_; }
  const Recipe& recipe() const { return *recipe_; }
  // What the weight plane would sum to if no frame had lost a pixel.
  double whole_weight() const { return weight_ * first_.width * first_.height; }

 private:
  DrizzleInput InputOf(const Reduction& frame, const Alignment& alignment, double undithered,
                       const Registration& registration);
  // Needs no device memory.
  void AddToTotals(const Reduction& frame, const Alignment& alignment, const DrizzleInput& input,
                   FrameResult& result);
  double Depth() const;
  std::vector<Keyword> Keywords(const StackSummary& summary) const;

  Backend* backend_;
  const Recipe* recipe_;
  Layout layout_;
  Accumulator pixels_;
  std::optional<ColourSums> colours_;

  FrameInfo first_;
  std::vector<Keyword> master_keywords_;
  std::vector<std::string> master_history_, warnings_;
  std::weak_ptr<const CalibrationSet> last_masters_;
  int frames_ = 0;
  double weight_ = 0, least_weight_ = INFINITY, exposure_ = 0;
  double fwhm_sum_ = 0, noise_area_sum_ = 0, fwhm_weight_ = 0;  // over the frames with stars
  double residual_sum_ = 0, residual_weight_ = 0;               // px^2
  double shot_sum_ = 0;           // of weight^2 times the variance that 1 ADU/s adds
  double saturation_ = INFINITY;  // ADU/s in an input pixel
  double mjd_begin_ = INFINITY, mjd_end_ = -INFINITY, mjd_sum_ = 0, mjd_weight_ = 0;
  double airmass_sum_ = 0, airmass_weight_ = 0;
  MeanZeroPoint zero_point_;
  std::optional<SkyPosition> pointing_;  // of the first frame that has one
};

// The inverse of the variance of the frame's sky, once it is scaled.
double WeightOf(const Reduction& frame, const Alignment& alignment);

// (ADU/s)^2 that the masters add to a pixel of the frame's sky.
double MasterVarianceOf(const Reduction& frame);

}  // namespace nightjar
