#include "pipeline/instrument/sky_images.h"

#include <array>
#include <optional>
#include <set>

#include "pipeline/fits/text.h"

namespace nightjar {
namespace {

std::vector<const Hdu*> ImagesNamed(const FitsFile& file, std::string_view names) {
  std::vector<const Hdu*> found;
  for (const Hdu& hdu : file.hdus) {
    if (hdu.has_pixels() && IsOneOf(UpperCase(hdu.header.Text("EXTNAME").value_or("?")), names))
      found.push_back(&hdu);
  }
  return found;
}

// A mask or a weight map has no WCS, or that of its image. A preview is far smaller.
std::vector<const Hdu*> ImagesAtOwnPlaces(const FitsFile& file) {
  std::vector<const Hdu*> found;
  std::set<std::array<std::optional<double>, 4>> places;
  for (const Hdu& hdu : file.hdus) {
    if (!hdu.has_pixels()) continue;
    const Header& header = hdu.header;
    const bool is_new = places
                            .insert({header.Number("CRVAL1"), header.Number("CRVAL2"),
                                     header.Number("CRPIX1"), header.Number("CRPIX2")})
                            .second;
    if (found.empty() || (is_new && header.Has("CRPIX1") && hdu.width > found[0]->width / 2))
      found.push_back(&hdu);
  }
  return found;
}

}  // namespace

std::vector<SkyImage> SkyImagesIn(const FitsFile& file) {
  std::vector<const Hdu*> sciences = ImagesNamed(file, "SCI");
  if (sciences.empty()) sciences = ImagesAtOwnPlaces(file);
  const std::vector<const Hdu*> variances = ImagesNamed(file, "VAR VARIANCE"),
                                flags = ImagesNamed(file, "DQ"), weights = ImagesNamed(file, "WHT WEIGHT");
  std::vector<SkyImage> images;
  for (const Hdu* science : sciences) {
    const auto own = [&, k = images.size()](const std::vector<const Hdu*>& planes) {
      const bool fits = k < planes.size() && planes[k]->width == science->width &&
                        planes[k]->height == science->height && planes[k]->planes == science->planes;
      return fits ? planes[k] : nullptr;
    };
    images.push_back({science, own(variances), own(flags), own(weights)});
  }
  return images;
}

}  // namespace nightjar
