// Where frames go in a stack, at what scale, and which stay out.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "pipeline/registration/registrar.h"
#include "pipeline/steps/reduction.h"

namespace nightjar {

Quality QualityOf(const Reduction& frame);

// Why the recipe rejects a frame by its stars and sky alone; empty when it does not.
std::string JudgeQuality(const Recipe& recipe, const Quality& quality);

// A frame's place in a stack.
struct Alignment {
  Affine to_native;         // to stack coordinates in input pixels
  double scale = 1;         // that brings it to the clearest frames
  double noise_area = NAN;  // as in StarList
};

struct AlignedFrame {
  const FrameInfo* info;
  Affine to_native;
};

class Layout {
 public:
  explicit Layout(const Recipe& recipe) : recipe_(&recipe) {}

  // Makes a frame the one from which coordinates, shifts and a target's motion count. With `to_stack`, it
  // keeps the place that an earlier layout gave it.
  void Anchor(const FrameInfo& frame, const Placement& placement,
              const std::optional<Affine>& to_stack = std::nullopt);
  // For a stack that is turned against the axes along which the recipe gives a target's motion.
  void TurnMotion(double radians) { motion_turn_ = radians; }
  bool anchored() const { return anchored_; }
  // Takes the brightest of these frames as clear. Until then, the field's first frame is.
  void FindClear(std::span<const StarMatch> fits);
  // Takes the WCS from what most of the stacked frames say. Until then, it is the first one's.
  void SettleWcs(std::span<const AlignedFrame> frames);
  // Takes it from a frame that a catalogue has placed, whatever the headers say.
  void TakeSolvedWcs(const Wcs& wcs, const Affine& to_native, const SolvedField& evidence);
  // Has only the stars and the residual of that frame.
  const std::optional<SolvedField>& solved() const { return solved_; }

  // For a stack whose frames have all been admitted, and then given places on a grid: `wcs` is of the new
  // stack coordinates. Alignments, and what is called native here, keep the first frame's.
  void MoveToGrid(const Wcs& wcs, Rect bounds);
  // Whether it has been, so that no later solution may replace its WCS.
  bool on_grid() const { return on_grid_; }

  // Fills in the result's registration, transparency, status and reason. The alignment is that of any frame
  // that was placed in the main field, stacked or not.
  std::optional<Alignment> Admit(const FrameInfo& frame, const Placement& placement, FrameResult& result);

  // Why a stack may not be so large; empty when it may.
  std::string JudgeSize(Rect bounds) const;

  Rect bounds() const { return bounds_; }                // of the frames stacked
  Rect native_bounds() const { return native_bounds_; }  // the same in input pixels
  Affine native_to_stack() const;
  // From a frame's distortion-free pixels to stack coordinates.
  Affine ToStack(const FrameInfo& frame, const Placement& placement) const {
    return native_to_stack().After(ToNative(frame, placement));
  }
  const std::optional<Wcs>& native_wcs() const { return wcs_; }

 private:
  Affine ToNative(const FrameInfo& frame, const Placement& placement) const;
  std::string JudgePlace(const FrameResult& result, Rect bounds) const;

  const Recipe* recipe_;
  bool anchored_ = false, on_grid_ = false;
  Affine field_to_native_;
  Point first_centre_;
  double first_rotation_ = 0;
  std::optional<absl::Time> epoch_;
  double clear_ = 1;
  std::optional<Wcs> wcs_;
  Rect bounds_, native_bounds_;
  double motion_turn_ = 0;
  std::optional<SolvedField> solved_;
};

}  // namespace nightjar
