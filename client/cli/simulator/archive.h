// What an archive would hold of a simulated sky: a star catalogue, and a deep image from an earlier year.
#pragma once

#include <string>

#include "client/cli/simulator/night.h"

namespace nightjar::simulator {

// The catalogue's magnitude for 1 ADU/s.
inline constexpr double kZeroPoint = 25;

// The stars, without error and without the supernovae, under the columns source_id, ra, dec and mag.
std::string CatalogCsv(const Scene& scene);

struct TemplateOptions {
  Rect field;         // the scene coordinates that it covers
  double fwhm = 2.4;  // pixels
  std::string filter = "R";
  std::uint64_t seed = 1;
};

// It has a true WCS, a turned grid and units of its own, and no supernovae.
Frame TakeTemplate(Scene scene, const TemplateOptions& options);

}  // namespace nightjar::simulator
