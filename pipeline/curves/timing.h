// When, and through how much air, each frame saw a star.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pipeline/curves/photometry.h"
#include "pipeline/geometry/barycentre.h"

namespace nightjar::curves {

// Where a stack's coordinates lie on the sky.
struct StackSky {
  std::optional<Wcs> wcs;
  std::optional<Distortion> distortion;  // that the stack still has
};

class Timing {
 public:
  // Without a WCS, all stars are taken to be where the telescope pointed.
  // `photometry` must outlive this.
  Timing(const Photometry& photometry, const StackSky& sky);

  // ICRS; nullopt without a WCS.
  std::optional<SkyPosition> PositionOf(std::size_t star) const;

  struct Moment {
    double bjd_tdb = NAN, airmass = NAN;  // at mid-exposure
  };
  // One for each frame.
  std::vector<Moment> MomentsOf(std::size_t star) const;

  // False when no direction is known, so that the dates are JD_TDB.
  bool barycentric() const { return sky_.wcs || pointing_; }
  std::vector<std::string> Warnings() const;

 private:
  const Photometry& photometry_;
  StackSky sky_;
  std::optional<SkyPosition> pointing_;
  std::vector<std::optional<Vantage>> vantages_;  // by frame
};

}  // namespace nightjar::curves
