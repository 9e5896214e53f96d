// A header's two celestial axes, as WCSLIB understands them.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "pipeline/fits/header.h"
#include "pipeline/geometry/wcs.h"

struct wcsprm;

namespace nightjar {

// WCSLIB gets numbers and known words, so that its header parser never meets a client's text. Units, the
// forms of the matrix, defaults, the pole and the projection are all left to it. For one thread.
class CelestialAxes {
 public:
  // Null when the header has none. `has_sip` says that PV cards beside SIP's only repeat them.
  static absl::StatusOr<std::unique_ptr<CelestialAxes>> Read(const Header& header, bool has_sip);

  CelestialAxes();
  CelestialAxes(const CelestialAxes&) = delete;
  CelestialAxes& operator=(const CelestialAxes&) = delete;
  ~CelestialAxes();

  // Such as "TAN" or "TPV". The polynomials of TPV, TNX and ZPX are the caller's to apply.
  const std::string& code() const { return code_; }
  bool galactic() const { return galactic_; }
  int longitude_axis() const;  // 1 or 2
  // Empty, or what may not be as the header's author meant it.
  const std::string& doubt() const { return doubt_; }

  // From zero-based pixels to degrees on the projection's plane: longitude, latitude.
  Affine ToPlane() const;
  // Equatorial, or NaN.
  SkyPosition ToSky(Point plane) const;
  // Where the plane is tangent to the sky, if it is that of a Wcs, with north up.
  std::optional<SkyPosition> TangentPoint() const;

 private:
  absl::Status ReadLinearPart(const Header& header, int latitude_index);
  void ReadParameters(const Header& header, int latitude_index, bool has_sip);

  std::unique_ptr<wcsprm> wcs_;
  std::string code_, doubt_;
  bool galactic_ = false;
};

}  // namespace nightjar
