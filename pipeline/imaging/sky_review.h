// What finishing learns of the sky once every frame has a place, for the later passes to act on.
#pragma once

#include <span>
#include <vector>

#include "pipeline/engine/coroutine_job.h"
#include "pipeline/imaging/pass.h"
#include "pipeline/sky/wide_object.h"

namespace nightjar {

class SkyReview {
 public:
  // For each frame of the first pass.
  void Note(const Recipe& recipe, const Reduction& frame, std::size_t index);

  // Sets `context.sky`. The records are those whose indices Note was given. A stack `on_grid` may have
  // neighbours, and objects that reach into it from them.
  CoroutineJob Run(ChainContext& context, std::span<const SweptFrame> records, Size size, bool on_grid);

  // Whether the first pass had too few dither positions to keep stars out of its sky.
  bool has_negative_images() const { return few_positions_ && !off_source_; }
  bool off_source() const { return off_source_; }
  // Whether the first pass subtracted another sky than the later ones will.
  bool outdates_first_pass() const { return outdates_first_pass_; }
  // Whether a patch could not be told from an object, and stays in the frames.
  bool patches_remain() const { return patches_remain_; }
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  struct Noted {
    Image<CellLevel> survey;
    bool has_flat = false;
    std::vector<Image<CellLevel>> colours;  // the surveys of a colour frame's red, green and blue
  };

  void JudgeWideObject(ChainContext& context, std::span<const SweptFrame> records, Size size, bool on_grid);
  // Of one colour, or else of the frames themselves.
  std::vector<SurveyedFrame> Surveys(const Recipe& recipe, std::span<const SweptFrame> records, Size size,
                                     std::optional<int> colour) const;
  void MeasureWideLight(const Recipe& recipe, const SurveyedFrame& frame, SkyFindings& findings);

  std::vector<Noted> noted_;
  bool off_source_ = false, few_positions_ = false, outdates_first_pass_ = false, patches_remain_ = false;
  std::vector<std::string> warnings_;
};

// Pixels. Frames that lie closer are at one position of a dither.
inline constexpr double kSameDitherPosition = 5;

// The share of a detector pixel that sees the same sky in both frames.
double PixelOverlap(const Registration& a, const Registration& b);

// Frames at one position that have the same neighbours share the noise of their sky, which then does not
// average down. For each record, the covariance with all the others, in units of its own variance.
std::vector<double> SharedSkyNoise(std::span<const SweptFrame> records);

}  // namespace nightjar
