#include "pipeline/instrument/header_wcs.h"

#include <algorithm>

#include "pipeline/base/status.h"
#include "pipeline/fits/text.h"
#include "pipeline/geometry/polynomial_fit.h"
#include "pipeline/instrument/celestial_axes.h"
#include "pipeline/instrument/plane_corrections.h"
#include "pipeline/instrument/wcs_tables.h"

namespace nightjar {
namespace {

// `origin` is the reference pixel in the trimmed frame.
absl::StatusOr<Distortion> ReadSip(const Header& header, const Affine& to_array, Point origin) {
  Distortion sip{.origin = origin};
  const std::int64_t order =
      std::max(header.Integer("A_ORDER").value_or(0), header.Integer("B_ORDER").value_or(0));
  if (order > Distortion::kMaxOrder)
    return BadInput("its SIP order, {}, is above the limit of {}", order, Distortion::kMaxOrder);
  double along_x = 1;
  for (int p = 0; p <= order; ++p, along_x *= sip.unit * to_array.xx) {
    double scale = along_x;
    for (int q = 0; p + q <= order; ++q, scale *= sip.unit * to_array.yy) {
      const std::string suffix = {'_', kDigits[p], '_', kDigits[q]};
      const int term = Distortion::Term(p, q);
      sip.x[term] = header.Number('A' + suffix).value_or(0) * scale * to_array.xx;
      sip.y[term] = header.Number('B' + suffix).value_or(0) * scale * to_array.yy;
      if (sip.x[term] != 0 || sip.y[term] != 0) sip.order = std::max(sip.order, p + q);
    }
  }
  return sip;
}

// In pixels; NaN counts as infinite.
double LargestOffset(const Distortion& distortion, int width, int height) {
  double largest = 0;
  for (const double x : {0, width / 2, width}) {
    for (const double y : {0, height / 2, height}) {
      const Point moved = distortion({x, y});
      const double offset = std::hypot(moved.x - x, moved.y - y);
      largest = std::isnan(offset) ? INFINITY : std::max(largest, offset);
    }
  }
  return largest;
}

// The TAN projection that touches the header's at its origin, or at `centre` if that is far from there: a map
// of the whole sky has its origin on the equator. Both points are on the header's plane.
Wcs TouchingWcs(const CelestialAxes& axes, const Affine& to_plane, Point centre) {
  constexpr double kFar = 10, kStep = 1e-3;  // degrees
  const Point at = SeparationInDegrees(axes.ToSky({0, 0}), axes.ToSky(centre)) < kFar ? Point() : centre;
  Wcs wcs{axes.ToSky(at)};
  const auto slope = [&](double dx, double dy) {
    const Point after = wcs.ToPixel(axes.ToSky({at.x + dx, at.y + dy})),
                before = wcs.ToPixel(axes.ToSky({at.x - dx, at.y - dy}));
    return Point{(after.x - before.x) / (2 * kStep), (after.y - before.y) / (2 * kStep)};
  };
  // Along the diagonals, since WCSLIB cannot invert PCO on its central meridian.
  const Point rising = slope(kStep, kStep), falling = slope(kStep, -kStep);
  wcs.to_plane = Affine{rising.x, falling.x, 0, rising.y, falling.y, 0}
                     .After({0.5, 0.5, 0, 0.5, -0.5, 0})
                     .After(Affine::Shift(-at.x, -at.y))
                     .After(to_plane);
  return wcs;
}

bool HasPossibleScale(const Affine& matrix) {
  const double scale = std::sqrt(std::abs(matrix.determinant()));
  // A sound determinant can hide a pixel that is a hair wide and miles long, which cannot be inverted.
  const double length = std::hypot(std::hypot(matrix.xx, matrix.xy), std::hypot(matrix.yx, matrix.yy));
  return scale > 1e-9 && scale < 1 && length < 100 * scale;
}

absl::StatusOr<PlaneCorrection> ReadPlaneCorrection(const Header& header, const CelestialAxes& axes) {
  if (axes.code() == "TPV") return ReadTpv(header, axes.longitude_axis());
  if (IsOneOf(axes.code(), "TNX ZPX")) return ReadIrafSurfaces(header);
  return PlaneCorrection([](Point at) { return at; });
}

// All that moves a pixel of the trimmed frame before the matrix does.
struct PixelCorrections {
  Distortion sip;
  WcsTables detector, prior;
  Affine to_array;

  bool tabulated() const { return !detector.empty() || !prior.empty(); }

  Point operator()(Point pixel) const {
    // `to_array` only flips and shifts.
    const auto moved = [&](Point from, const WcsTables& tables, Point at) {
      const Point offset = tables.OffsetAt(to_array(at));
      return Point{from.x + offset.x * to_array.xx, from.y + offset.y * to_array.yy};
    };
    pixel = moved(pixel, detector, pixel);
    return moved(sip(pixel), prior, pixel);
  }
};

// Tables that cannot be read are left out, since they seldom move a pixel by more than a few tenths.
WcsTables ReadTables(const Header& header, const FitsFile* file, WcsTables::Stage stage, HeaderWcs& result) {
  absl::StatusOr<WcsTables> tables = WcsTables::Read(header, file, stage);
  if (tables.ok()) return *std::move(tables);
  result.doubts.push_back("a part of the WCS's distortion is not applied: " + MessageOf(tables.status()));
  return {};
}

}  // namespace

void ReadReferenceSystem(const Header& header, Wcs& wcs) {
  std::string equinox = header.Text("EQUINOX").value_or(header.Text("EPOCH").value_or(""));
  if (equinox.starts_with('J') || equinox.starts_with('B')) equinox.erase(0, 1);
  const double year = ParseNumber(equinox).value_or(0);
  const bool dated = year > 1800 && year < 2200;
  wcs.system = UpperCase(header.Text("RADESYS").value_or(header.Text("RADECSYS").value_or("")));
  if (!IsOneOf(wcs.system, "ICRS FK5 FK4 FK4-NO-E GAPPT"))
    wcs.system = !dated ? "ICRS" : year < 1984 ? "FK4" : "FK5";
  wcs.equinox = dated ? year : wcs.system.starts_with("FK4") ? 1950 : 2000;
}

absl::StatusOr<HeaderWcs> ReadHeaderWcs(const Header& header, const Affine& to_array, int width, int height) {
  return ReadHeaderWcs(header, to_array, width, height, nullptr);
}

absl::StatusOr<HeaderWcs> ReadHeaderWcs(const Header& header, const Affine& to_array, int width, int height,
                                        const FitsFile* file) {
  const Point reference{header.Number("CRPIX1").value_or(0) - 1, header.Number("CRPIX2").value_or(0) - 1};
  const auto sip = ReadSip(header, to_array, to_array.Inverse()(reference));
  NIGHTJAR_ASSIGN_OR_RETURN(const auto axes, CelestialAxes::Read(header, sip.ok() && sip->order > 0));
  if (!axes) return HeaderWcs();
  NIGHTJAR_RETURN_IF_ERROR(sip.status());
  const Affine to_plane = axes->ToPlane().After(to_array);
  if (!HasPossibleScale(to_plane)) return BadInput("its scale is impossible");

  const auto tangent_point = axes->TangentPoint();
  Wcs wcs = tangent_point ? Wcs{*tangent_point, to_plane}
                          : TouchingWcs(*axes, to_plane, to_plane({(width - 1) / 2.0, (height - 1) / 2.0}));
  if (!HasPossibleScale(wcs.to_plane)) return BadInput("its projection is undefined within the frame");
  if (axes->galactic()) {
    wcs.system = "FK5";
  } else {
    ReadReferenceSystem(header, wcs);
  }

  HeaderWcs result{wcs};
  if (!axes->doubt().empty()) result.doubts.push_back(axes->doubt());
  const PixelCorrections in_pixels{*sip, ReadTables(header, file, WcsTables::Stage::kDetector, result),
                                   ReadTables(header, file, WcsTables::Stage::kPrior, result), to_array};
  DistortionFit fit{*sip};
  // Whatever the header does beyond TAN and SIP goes into the polynomial.
  if (!tangent_point || axes->code() != "TAN" || in_pixels.tabulated()) {
    NIGHTJAR_ASSIGN_OR_RETURN(const PlaneCorrection on_plane, ReadPlaneCorrection(header, *axes));
    const Affine to_pixel = to_plane.Inverse();
    const auto ideal = [&](Point pixel) {
      const Point plane = on_plane(to_plane(in_pixels(pixel)));
      return tangent_point ? to_pixel(plane) : wcs.ToPixel(axes->ToSky(plane));
    };
    fit = in_pixels.tabulated() ? FitTabulatedDistortion(ideal, width, height, 48)
                                : FitDistortion(ideal, width, height);
  }
  const double offset = LargestOffset(fit.distortion, width, height);
  if (offset > 2.0 * std::max({width, height, 1024}) || std::isnan(fit.misfit)) {
    return BadInput("its distortion is undefined within the frame, or moves pixels far out of it");
  }
  result.misfit = fit.misfit;
  if (fit.misfit > (in_pixels.tabulated() ? kTolerableTableMisfit : 0.02)) {
    result.doubts.push_back(fmt::format("the WCS's {} followed only to {:.2f} px",
                                        in_pixels.tabulated() ? "lookup tables are" : "projection is",
                                        fit.misfit));
  }
  if (fit.distortion.order > 0 || offset > 1e-5)
    result.distortion = std::make_shared<Distortion>(fit.distortion);
  return result;
}

}  // namespace nightjar
