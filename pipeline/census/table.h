// Sources as FITS tables.
#pragma once

#include <string>

#include "pipeline/census/census.h"

namespace nightjar::census {

// The extension SOURCES. `image` gives the WCS, its distortion, MAGZERO and BUNIT, and needs no planes.
// Without a WCS or a zero point, the columns that need it are NaN.
TableExtension SourceTable(const Census& census, const Product& image);

// Adds the columns FLUX_`band` and FLUX_ERROR_`band`, from the same sources as another image shows them.
void AddBand(const std::string& band, const Census& census, const Product& image, TableExtension& table);

struct FilterImage {
  std::string filter;
  const Product* image;  // gives the WCS, MAGZERO and BUNIT, and the planes unless `read` does
  TileReader read;       // is asked for each tile twice
  Size size;             // of what `read` gives
};

// One list of the sources that any of the images shows, measured at the same places in all. They lie on one
// grid, whose WCS is the first's. Give them in order of wavelength, the bluest first: each neighbouring pair
// gets a colour. The table is called SOURCES too.
TableExtension FilterTable(Backend& backend, std::span<const FilterImage> images,
                           const Options& options = {});

}  // namespace nightjar::census
