#include "pipeline/mosaic/keywords.h"

#include <algorithm>
#include <array>

namespace nightjar::mosaic {
namespace {

constexpr std::array<const char*, 8> kClaimNames = {"HDRVAL1",  "HDRVAL2",  "HDRPIX1",  "HDRPIX2",
                                                    "HDRCD1_1", "HDRCD1_2", "HDRCD2_1", "HDRCD2_2"};

}  // namespace

std::vector<Keyword> ClaimKeywords(const Wcs& claimed) {
  const Affine& map = claimed.to_plane;
  const Point reference = map.Inverse()({0, 0});
  const std::array<double, 8> values = {claimed.tangent_point.ra,
                                        claimed.tangent_point.dec,
                                        reference.x + 1,
                                        reference.y + 1,
                                        map.xx,
                                        map.xy,
                                        map.yx,
                                        map.yy};
  std::vector<Keyword> keywords;
  for (std::size_t k = 0; k < values.size(); ++k)
    keywords.push_back({kClaimNames[k], values[k], "the WCS by the frames' headers"});
  return keywords;
}

std::optional<Wcs> ReadClaim(const Header& header) {
  std::array<double, 8> values{};
  for (std::size_t k = 0; k < values.size(); ++k) values[k] = header.Number(kClaimNames[k]).value_or(NAN);
  const auto [ra, dec, x, y, xx, xy, yx, yy] = values;
  const Affine map = Affine{xx, xy, 0, yx, yy, 0}.After(Affine::Shift(1 - x, 1 - y));
  if (!std::isnormal(map.determinant()) || !std::isfinite(ra + dec + map.dx + map.dy)) return std::nullopt;
  return Wcs{{ra, dec}, map};
}

ZeroPoint ZeroPointIn(const Header& header) {
  const auto number = [&](std::string_view keyword) { return header.Number(keyword).value_or(NAN); };
  return {number("MAGZERO"), number("MAGZERR"),
          number("COLTERM"), number("COLTERR"),
          number("COLREF"),  static_cast<int>(std::clamp(header.Number("MAGZSTAR").value_or(0), 0.0, 1e6))};
}

}  // namespace nightjar::mosaic
