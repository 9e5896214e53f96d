#include "client/cli/simulator/archive.h"

#include <fmt/core.h>

#include <cmath>
#include <numbers>

namespace nightjar::simulator {

std::string CatalogCsv(const Scene& scene) {
  std::string text = "source_id,ra,dec,mag\n";
  int id = 0;
  for (const Star& star : scene.stars) {
    if (!(star.flux > 0)) continue;
    const SkyPosition sky = scene.wcs.ToSky(star.position);
    text += fmt::format("{},{:.8f},{:.8f},{:.4f}\n", ++id, sky.ra, sky.dec,
                        kZeroPoint - 2.5 * std::log10(star.flux));
  }
  return text;
}

Frame TakeTemplate(Scene scene, const TemplateOptions& options) {
  constexpr double kTurn = 7, kRadians = kTurn * std::numbers::pi / 180;
  const Rect field = options.field;
  const auto side = [&](int along, int across) {
    return static_cast<int>(std::ceil(along * std::cos(kRadians) + across * std::sin(kRadians)));
  };
  const int width = side(field.width, field.height), height = side(field.height, field.width);
  // The high gain makes one exposure as deep as a long stack.
  const Camera camera(
      {.name = "SIMSURVEY", .seed = options.seed, .width = width, .height = height, .gain = 60});
  scene.supernovae.clear();
  return camera.Expose(
      scene, {.seconds = 20,
              .start = kEpoch - absl::Hours(24 * 365),
              .filter = options.filter,
              .shift = {field.x + (field.width - width) / 2.0, field.y + (field.height - height) / 2.0},
              .rotation = kTurn,
              .fwhm = options.fwhm,
              .sky = 50,
              .wcs_error = Point{}});
}

}  // namespace nightjar::simulator
