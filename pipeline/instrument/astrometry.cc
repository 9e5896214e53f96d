#include "pipeline/instrument/astrometry.h"

#include "pipeline/base/status.h"
#include "pipeline/fits/text.h"
#include "pipeline/fits/values/angle.h"
#include "pipeline/geometry/measures.h"
#include "pipeline/instrument/amplifiers.h"
#include "pipeline/instrument/header_wcs.h"
#include "pipeline/instrument/site.h"
#include "pipeline/instrument/words.h"

namespace nightjar {
namespace {

// Degrees.
std::optional<double> ReadCoordinate(const Fields& fields, HeaderField field) {
  const bool is_ra = field == HeaderField::kRa;
  for (const FieldValue& value : fields.All(field)) {
    double degrees = NAN;
    if (const auto number = ParseNumber(value.text)) {
      const std::string comment = fields.Comment(value);
      const bool hours = is_ra && *number <= 24 && Mentions(comment, "h hr hrs hour hours") &&
                         !Mentions(comment, "deg degree degrees");
      const double unit = hours ? 15 : Mentions(comment, "rad radian radians") ? 1 / kRadiansPerDegree : 1;
      degrees = *number * fields.Factor(field).value_or(unit);
    } else if (const auto parts = ParseSexagesimal(value.text)) {
      degrees = is_ra && *parts <= 24 && !Contains(value.text, "d") ? 15 * *parts : *parts;
    }
    if (is_ra ? degrees >= 0 && degrees <= 360 : std::abs(degrees) <= 90) return degrees;
  }
  return std::nullopt;
}

std::optional<SkyPosition> ReadPointing(const Fields& fields, std::optional<SkyPosition> centre) {
  const auto ra = ReadCoordinate(fields, HeaderField::kRa), dec = ReadCoordinate(fields, HeaderField::kDec);
  // Zeros come from a program without a mount.
  if (!ra || !dec || (*ra == 0 && *dec == 0)) return centre;
  const SkyPosition stated{*ra, *dec}, in_hours{15 * *ra, *dec};
  const bool was_hours =
      centre && *ra < 24 && SeparationInDegrees(in_hours, *centre) < SeparationInDegrees(stated, *centre) - 1;
  return was_hours ? in_hours : stated;
}

// Arcseconds.
std::optional<double> ReadOffset(const Fields& fields, HeaderField field) {
  const auto number = fields.Number(field);
  if (!number || fields.Factor(field)) return number;
  const std::string comment = fields.Comment(*fields.First(field));
  // Keck writes degrees, with the value in arcseconds in the comment: "offset (9.6 arcsec)".
  const auto remark =
      Split(std::string_view(comment).substr(std::min(comment.find('('), comment.size())), "( ");
  const auto echoed = remark.empty() ? std::nullopt : ParseNumber(remark[0]);
  const bool degrees =
      Mentions(comment, "deg degree degrees") || (echoed && std::abs(*echoed - 3600 * *number) < 0.1);
  return *number * (degrees ? 3600 : Mentions(comment, "arcmin arcminutes") ? 60 : 1);
}

std::optional<double> ReadPixelScale(const Fields& fields) {
  constexpr double kArcsecondsPerMilliradian = 206.264806;
  constexpr double kFinest = 1e-4;
  if (const auto scale = fields.Positive(HeaderField::kPixelScale); scale > kFinest && scale < 1000)
    return scale;
  const auto micrometres = fields.Positive(HeaderField::kPixelSize),
             millimetres = fields.Positive(HeaderField::kFocalLength);
  if (!micrometres || !(millimetres >= 5) || *micrometres > 1000) return std::nullopt;
  const double scale = kArcsecondsPerMilliradian * *micrometres / *millimetres;
  return scale > kFinest ? std::optional(scale) : std::nullopt;
}

// For an instrument that writes no WCS but whose profile gives its geometry. The pointing is the centre.
std::optional<Wcs> DeriveWcs(const Fields& fields, const FrameInfo& info) {
  const auto angle = fields.Number(HeaderField::kPositionAngle);
  if (!angle || !info.pointing || !info.pixel_scale) return std::nullopt;
  const double turn = *angle - fields.Number(HeaderField::kPositionAngleZero).value_or(0);
  if (!std::isfinite(turn)) return std::nullopt;
  const double radians = std::fmod(turn, 360) * kRadiansPerDegree;
  const double cos = std::cos(radians) * *info.pixel_scale / 3600,
               sin = std::sin(radians) * *info.pixel_scale / 3600;
  const double hand = fields.Switch(HeaderField::kMirrored).value_or(false) ? -1 : 1;
  const Affine matrix{-hand * cos, sin, 0, hand * sin, cos, 0};
  Wcs wcs{*info.pointing, matrix.After(Affine::Shift((1 - info.width) / 2.0, (1 - info.height) / 2.0))};
  ReadReferenceSystem(fields.header(), wcs);
  return wcs;
}

void TakeHeaderWcs(const Fields& fields, const FitsFile* file, RawFrame& frame) {
  FrameInfo& info = frame.info;
  const auto read =
      ReadHeaderWcs(fields.header(), ToArray(frame.amplifiers[0]), info.width, info.height, file);
  const bool matters = info.type == FrameType::kScience;
  if (!read.ok()) {
    if (matters) frame.warnings.push_back("the WCS is ignored: " + MessageOf(read.status()));
    return;
  }
  info.wcs = read->wcs;
  info.distortion = read->distortion;
  if (matters) frame.warnings.insert(frame.warnings.end(), read->doubts.begin(), read->doubts.end());
}

}  // namespace

void ReadAstrometry(const Fields& fields, RawFrame& frame) {
  ReadAstrometry(fields, nullptr, frame);
}

void ReadAstrometry(const Fields& fields, const FitsFile* file, RawFrame& frame) {
  FrameInfo& info = frame.info;
  if (fields.Switch(HeaderField::kTrustWcs).value_or(true)) TakeHeaderWcs(fields, file, frame);
  std::optional<SkyPosition> centre;
  if (info.wcs) {
    const Point middle{(info.width - 1) / 2.0, (info.height - 1) / 2.0};
    centre = info.wcs->ToSky(info.distortion ? (*info.distortion)(middle) : middle);
  }
  info.pointing = ReadPointing(fields, centre);
  Wcs stated;
  ReadReferenceSystem(fields.header(), stated);
  if (stated.system.starts_with("FK")) info.equinox = stated.equinox;
  // Programs that do not know it write 0, 99 or -1.
  if (const auto airmass = fields.Number(HeaderField::kAirmass); airmass > 0.99 && airmass < 40)
    info.airmass = airmass;
  info.site = ReadSite(fields, info);
  info.pixel_scale = info.wcs ? 3600 * PixelScaleOf(*info.wcs) : ReadPixelScale(fields);
  if (!info.wcs) info.wcs = DeriveWcs(fields, info);
  const auto east = ReadOffset(fields, HeaderField::kDitherEast),
             north = ReadOffset(fields, HeaderField::kDitherNorth);
  if (east && north && std::hypot(*east, *north) < 180 * 3600) info.dither = Point{*east, *north};
}

}  // namespace nightjar
