#include "pipeline/instrument/sky_images.h"

#include <algorithm>
#include <optional>

#include "pipeline/fits/text.h"
#include "pipeline/geometry/measures.h"
#include "pipeline/instrument/header_wcs.h"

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

// A mask or a weight map has no WCS, or that of its image. A preview has that image's middle too.
std::vector<const Hdu*> ImagesAtOwnPlaces(const FitsFile& file) {
  constexpr double kLeastPixelsApart = 4;
  std::vector<const Hdu*> found;
  std::vector<SkyPosition> middles;
  if (std::ranges::count_if(file.hdus, &Hdu::has_pixels) == 1)
    return {&*std::ranges::find_if(file.hdus, &Hdu::has_pixels)};
  for (const Hdu& hdu : file.hdus) {
    if (!hdu.has_pixels() || (!found.empty() && !hdu.header.Has("CRPIX1"))) continue;
    const std::optional<Wcs> wcs =
        ReadHeaderWcs(hdu.header.Inheriting(file.hdus[0].header), {}, hdu.width, hdu.height, &file)
            .value_or(HeaderWcs())
            .wcs;
    bool is_new = false;
    if (wcs) {
      const SkyPosition middle = wcs->ToSky({hdu.width / 2.0, hdu.height / 2.0});
      const double least = kLeastPixelsApart * PixelScaleOf(*wcs);
      is_new = std::ranges::none_of(
          middles, [&](SkyPosition other) { return SeparationInDegrees(middle, other) < least; });
      middles.push_back(middle);
    }
    if (found.empty() || is_new) found.push_back(&hdu);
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
