#include "pipeline/instrument/celestial_axes.h"

#include <wcslib/sph.h>
#include <wcslib/wcs.h>

#include <algorithm>

#include "pipeline/base/status.h"
#include "pipeline/fits/text.h"
#include "pipeline/geometry/measures.h"
#include "pipeline/instrument/plane_corrections.h"

namespace nightjar {
namespace {

// PV cards of the longitude axis, and of the latitude axis.
constexpr int kLongitudeParameters = 5, kLatitudeParameters = PVN;
// The bits of wcsprm::altlin.
constexpr int kHasPc = 1, kHasCd = 2, kHasCrota = 4;

// Reads PC or CD in the standard's spelling or a draft's. False when there is no such card.
bool ReadMatrixCards(const Header& header, const std::string& stem, double* matrix) {
  bool found = false;
  for (int at = 0; at < 4; ++at) {
    const char i = kDigits[at / 2 + 1], j = kDigits[at % 2 + 1];
    for (const std::string& indices :
         {std::string{i, '_', j}, std::string{'0', i, '_', '0', j}, std::string{'0', '0', i, '0', '0', j},
          std::string{'0', i, '_', j}, std::string{i, '_', '0', j}}) {
      const auto value = header.Number(stem + indices);
      if (!value) continue;
      matrix[at] = *value;
      found = true;
      break;
    }
  }
  return found;
}

// SCAMP wrote its polynomials under TAN before TPV had a name. TAN itself has no parameter on its latitude
// axis, and five on the other.
bool HasScampTerms(const Header& header, int latitude_index) {
  const std::string longitude = latitude_index == 1 ? "PV1_" : "PV2_";
  return (header.Has("PV1_1") && header.Has("PV2_1")) || header.Has(longitude + '5') ||
         header.Has(longitude + '6') || header.Has(longitude + '7');
}

SkyPosition GalacticToFk5(double longitude, double latitude) {
  // The galactic pole in J2000, and the longitude of the celestial one.
  constexpr double kRa = 192.8594812065348, kColatitude = 90 - 27.12825118085622,
                   kLongitude = 122.9319185680026;
  const double angles[] = {kRa, kColatitude, kLongitude, std::cos(kColatitude * kRadiansPerDegree),
                           std::sin(kColatitude * kRadiansPerDegree)};
  SkyPosition sky;
  sphx2s(angles, 1, 1, 1, 1, &longitude, &latitude, &sky.ra, &sky.dec);
  return sky;
}

}  // namespace

CelestialAxes::CelestialAxes() : wcs_(std::make_unique<wcsprm>()) {
  wcs_->flag = -1;
  if (wcsinit(1, 2, wcs_.get(), kLongitudeParameters + kLatitudeParameters, 0, 0) != 0)
    throw std::bad_alloc();
}

CelestialAxes::~CelestialAxes() {
  wcsfree(wcs_.get());
}

absl::Status CelestialAxes::ReadLinearPart(const Header& header, int latitude_index) {
  wcsprm& wcs = *wcs_;
  int scales = 0;
  for (int i = 0; i < 2; ++i) {
    const auto card = [&](std::string stem) { return stem += kDigits[i + 1]; };
    const auto pixel = header.Number(card("CRPIX")), value = header.Number(card("CRVAL")),
               scale = header.Number(card("CDELT"));
    if (!pixel || !value) return BadInput("it lacks CRVAL or CRPIX");
    wcs.crpix[i] = *pixel;
    wcs.crval[i] = *value;
    wcs.cdelt[i] = scale.value_or(1);
    scales += scale.has_value();
    wcs.crota[i] = header.Number(card("CROTA")).value_or(0);
    const std::string unit = LowerCase(header.Text(card("CUNIT")).value_or("deg"));
    if (unit.size() > 12 || !std::all_of(unit.begin(), unit.end(), IsLetter))
      return BadInput("{} is '{:.20}', which is no angle", card("CUNIT"), ToAscii(unit));
    const std::string known = unit.starts_with("deg")    ? "deg"
                              : unit.starts_with("arcs") ? "arcsec"
                              : unit.starts_with("arcm") ? "arcmin"
                              : unit.starts_with("rad")  ? "rad"
                                                         : unit;
    known.copy(wcs.cunit[i], known.size());
  }
  const bool has_pc = ReadMatrixCards(header, "PC", wcs.pc);
  const bool has_cd = ReadMatrixCards(header, "CD", wcs.cd) && wcs.cd[0] * wcs.cd[3] != wcs.cd[1] * wcs.cd[2];
  // Beside CD, a PC without CDELT is a leftover that would make pixels of a degree.
  wcs.altlin = has_pc && (scales > 0 || !has_cd) ? kHasPc : has_cd ? kHasCd : kHasCrota;
  if (wcs.altlin != kHasCrota) return absl::OkStatus();
  if (scales < 2) return BadInput("it lacks a scale (CD or CDELT)");
  if (wcs.crota[1 - latitude_index] != 0 && !header.Has(fmt::format("CROTA{}", latitude_index + 1))) {
    doubt_ = fmt::format("CROTA{} is ignored, as the standard takes the rotation from CROTA{} alone",
                         2 - latitude_index, latitude_index + 1);
  }
  return absl::OkStatus();
}

void CelestialAxes::ReadParameters(const Header& header, int latitude_index, bool has_sip) {
  wcsprm& wcs = *wcs_;
  wcs.lonpole = header.Number("LONPOLE").value_or(wcs.lonpole);
  wcs.latpole = header.Number("LATPOLE").value_or(wcs.latpole);
  const bool scamp = code_ == "TPV" || (code_ == "TAN" && HasScampTerms(header, latitude_index));
  if (scamp && !has_sip) code_ = "TPV";
  if (scamp) return;
  const auto add = [&](int index, int m, std::optional<double> value) {
    if (value) wcs.pv[wcs.npv++] = {index + 1, m, *value};
  };
  const auto card = [&](int index, int m) { return header.Number(fmt::format("PV{}_{}", index + 1, m)); };
  for (int m = 0; m < kLongitudeParameters; ++m) add(1 - latitude_index, m, card(1 - latitude_index, m));
  if (IsOneOf(code_, "TAN TNX")) return;
  for (int m = 0; m < kLatitudeParameters; ++m) {
    auto value = card(latitude_index, m);
    if (m < 10 && code_ == "ZPX") value = ParseNumber(IrafAttribute(header, fmt::format("projp{}", m)));
    if (m < 10 && !value) value = header.Number(fmt::format("PROJP{}", m));
    add(latitude_index, m, value);
  }
}

absl::StatusOr<std::unique_ptr<CelestialAxes>> CelestialAxes::Read(const Header& header, bool has_sip) {
  const std::string types[] = {UpperCase(header.Text("CTYPE1").value_or("")),
                               UpperCase(header.Text("CTYPE2").value_or(""))};
  const int latitude_index = types[0].starts_with("DEC-") || types[0].starts_with("GLAT") ? 0 : 1;
  const std::string &longitude = types[1 - latitude_index], &latitude = types[latitude_index];
  const bool galactic = longitude.starts_with("GLON") && latitude.starts_with("GLAT");
  if (!galactic && !(longitude.starts_with("RA--") && latitude.starts_with("DEC-"))) {
    if (types[0].size() >= 8 && IsOneOf(types[0].substr(1, 4), "LON- LAT-"))
      return BadInput("CTYPE1 is '{:.20}', which is not equatorial or galactic", ToAscii(types[0]));
    return nullptr;
  }

  auto axes = std::make_unique<CelestialAxes>();
  axes->galactic_ = galactic;
  const std::size_t start = longitude.find_first_not_of('-', 4);
  const std::string& code = axes->code_ =
      start == std::string::npos ? "TAN" : ToAscii(longitude.substr(start, 3));
  NIGHTJAR_RETURN_IF_ERROR(axes->ReadLinearPart(header, latitude_index));
  axes->ReadParameters(header, latitude_index, has_sip);

  const std::string projection = IsOneOf(code, "TPV TNX") ? "TAN" : code == "ZPX" ? "ZPN" : code;
  const bool known =
      std::any_of(prj_codes, prj_codes + prj_ncode, [&](const char* c) { return projection == c; });
  if (!known && !IsOneOf(projection, "NCP GLS")) return BadInput("its projection, {}, is unknown", code);
  wcsprm& wcs = *axes->wcs_;
  ("RA---" + projection).copy(wcs.ctype[1 - latitude_index], 8);
  ("DEC--" + projection).copy(wcs.ctype[latitude_index], 8);
  if (const int status = wcsset(&wcs); status != 0)
    return BadInput("its scale, units or parameters are impossible for {} ({})", code, wcs_errmsg[status]);
  if (!(std::abs(wcs.crval[wcs.lat]) <= 90 && std::abs(wcs.crval[wcs.lng]) <= 720) ||
      std::hypot(wcs.crpix[0], wcs.crpix[1]) > 1e8) {
    return BadInput("its CRVAL or CRPIX is impossible");
  }
  return axes;
}

int CelestialAxes::longitude_axis() const {
  return wcs_->lng + 1;
}

Affine CelestialAxes::ToPlane() const {
  const wcsprm& wcs = *wcs_;
  // wcsset has turned every form of the matrix into PC and CDELT, in degrees.
  const auto element = [&](int i, int j) { return wcs.cdelt[i] * wcs.pc[2 * i + j]; };
  const Affine matrix{element(wcs.lng, 0), element(wcs.lng, 1), 0,
                      element(wcs.lat, 0), element(wcs.lat, 1), 0};
  return matrix.After(Affine::Shift(1 - wcs.crpix[0], 1 - wcs.crpix[1]));
}

SkyPosition CelestialAxes::ToSky(Point plane) const {
  double phi = 0, theta = 0, longitude = 0, latitude = 0;
  int status = 0;
  if (!(std::hypot(plane.x, plane.y) < 1e6) ||
      celx2s(&wcs_->cel, 1, 1, 1, 1, &plane.x, &plane.y, &phi, &theta, &longitude, &latitude, &status) != 0) {
    return {NAN, NAN};
  }
  return galactic_ ? GalacticToFk5(longitude, latitude) : SkyPosition{longitude, latitude};
}

std::optional<SkyPosition> CelestialAxes::TangentPoint() const {
  const celprm& cel = wcs_->cel;
  if (galactic_ || !IsOneOf(code_, "TAN TPV TNX") || cel.theta0 != 90 || cel.euler[2] != 180)
    return std::nullopt;
  return SkyPosition{cel.ref[0], cel.ref[1]};
}

}  // namespace nightjar
