// Steady motion through the peaks that some frames show.
#pragma once

#include <span>

#include "pipeline/difference/sightings.h"

namespace nightjar::difference {

class Track {
 public:
  // By least squares, through at least two sightings that have a peak.
  explicit Track(std::span<const Sighting> seen);

  // By the errors of both the peak and the track. NaN without times.
  double SigmasOff(const Sighting& one) const;
  // Whether it has clearly moved, and by a fair share of a star's width.
  bool Moves(const Match& match) const;

  Point At(double mjd) const { return {at_.x + rate_.x * (mjd - mjd_), at_.y + rate_.y * (mjd - mjd_)}; }
  Point middle() const { return at_; }
  Point motion() const { return {rate_.x / 24, rate_.y / 24}; }  // px an hour
  Flux flux() const { return flux_; }

 private:
  double mjd_ = 0, days_ = 0;
  Point at_, rate_;        // px, and px a day
  double rate_error_ = 0;  // px a day
  Flux flux_;
};

// Weighted by their errors.
Flux MeanOf(std::span<const Flux> fluxes);

double DistanceFromLine(Point place, Point through, Point direction);

}  // namespace nightjar::difference
