// Sources as FITS tables.
#pragma once

#include <string>

#include "pipeline/census/census.h"

namespace nightjar::census {

// The extension SOURCES. `image` gives the WCS, its distortion, MAGZERO and BUNIT, and needs no planes.
// Without a WCS or a zero point, the columns that need it are NaN.
TableExtension SourceTable(const Census& census, const Product& image);

struct FilterImage {
  std::string filter;
  const Product* image;  // with planes, and with MAGZERO if it has one
};

// One list of the sources that any of the images shows, measured at the same places in all. They lie on one
// grid, whose WCS is the first's. Give them in order of wavelength, the bluest first: each neighbouring pair
// gets a colour. The table is called SOURCES too.
TableExtension FilterTable(Backend& backend, std::span<const FilterImage> images,
                           const Options& options = {});

}  // namespace nightjar::census
