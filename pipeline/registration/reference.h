// A frame's stars as something to measure another frame against, once a rough placement is known.
#pragma once

#include <vector>

#include "pipeline/sources/star_list.h"

namespace nightjar {

struct StarMatch {
  Affine transform;  // from the subject to the reference
  int matched = 0;
  int examined = 0;     // the brightest stars of the subject that fall on the reference
  int overlapping = 0;  // as many of them as both frames could have seen
  int confirmed = 0;    // those that both did
  double shift_error = NAN, rotation_error = NAN;  // pixels, radians
  double residual = NAN;                           // pixels, RMS
  bool distorted = false;                          // the residual is far more than the stars' errors
  double flux_ratio = NAN;                         // subject over reference
  double flux_ratio_error = NAN;                   // relative
  double flux_mismatch = 0;  // the logarithm of how far the two brightest pairs' ratios lie apart
};

class StarReference {
 public:
  StarReference(StarList catalogue, Size frame);

  const StarList& catalogue() const { return catalogue_; }
  Size frame() const { return frame_; }

  // Null when there is none within `radius`.
  const Star* Nearest(Point position, double radius) const;
  std::vector<const Star*> Within(Point position, double radius) const;
  // Whether the frame reaches `margin` pixels beyond a position on every side.
  bool Covers(Point position, double margin = 0) const;
  // Pixels within which two stars are taken for the same.
  double Tolerance(const StarList& subject) const;

  // Fits the stars that `start` brings together; leaves it as it is when there are none.
  StarMatch Refine(const StarList& subject, const Affine& start) const;

  // Whether, by this match, one frame lacks as many of the other's clear stars as it shares.
  bool Contradicts(const StarList& subject, const StarMatch& match) const;

 private:
  struct Pair {
    const Star *subject, *reference;
  };

  int StripOf(double x) const;
  void CountOverlap(const StarList& subject, StarMatch& match) const;
  // Of this frame's clear stars, those that `other` should show and does not.
  int CountMissing(const StarReference& other, const Affine& to_other, double flux_ratio) const;
  static void CompareFluxes(const std::vector<Pair>& pairs, bool have_halos, StarMatch& match);

  StarList catalogue_;
  Size frame_;
  // The stars by narrow vertical strips, of which most are empty: strip k has those from starts_[k] on.
  std::vector<int> by_strip_, starts_;
};

// How many of the brightest stars judge a placement.
inline constexpr int kVoters = 30;

}  // namespace nightjar
