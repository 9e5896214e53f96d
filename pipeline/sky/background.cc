#include "pipeline/sky/background.h"

#include <algorithm>

#include "pipeline/sky/mesh.h"
#include "pipeline/sky/stiff_sky.h"
#include "pipeline/sky/user_mask.h"

namespace nightjar {
namespace {

// With less of the frame clear, a mesh would be mostly extrapolation.
constexpr double kClearShareForMesh = 0.5;

Image<float> Tabulated(const SkySurface& surface, Size grid) {
  Image<float> mesh(grid.width, grid.height);
  for (int y = 0; y < grid.height; ++y) {
    for (int x = 0; x < grid.width; ++x) mesh(x, y) = static_cast<float>(surface(CellCentre(x, y, grid)));
  }
  return mesh;
}

// The surface and, if enough of the frame is clear of the object, a mesh of what it leaves there.
std::optional<Image<float>> MeshAround(const SkySurface& surface, const SkySurvey& survey,
                                       const WideLight& light, const Image<CellLevel>& cells) {
  const Size coarse = survey.grid;
  const Image<std::uint8_t> covered(coarse.width, coarse.height), object(coarse.width, coarse.height);
  const std::vector<double> excess = survey.Above(surface);
  const double tolerance = ClearTolerance(survey, light.top);
  int clear = 0;
  for (std::size_t k = 0; k < excess.size(); ++k)
    covered.pixels()[k] = excess[k] > tolerance ? 1 : 0, clear += excess[k] <= tolerance ? 1 : 0;
  if (clear < kClearShareForMesh * survey.known || std::min(cells.width, cells.height) < 6)
    return std::nullopt;
  const CellIndex peak = BrightestOf(light.region, light.excess);
  for (const Region& region : FindRegions(covered)) {
    if (std::none_of(region.begin(), region.end(),
                     [&](CellIndex c) { return c.x == peak.x && c.y == peak.y; }))
      continue;
    for (const CellIndex cell : Grown(region, 1.5, coarse.width, coarse.height)) object(cell.x, cell.y) = 1;
  }
  Image<float> mesh = Tabulated(surface, {cells.width, cells.height});
  const Image<CellLevel> left(cells.width, cells.height);
  for (int y = 0; y < cells.height; ++y) {
    for (int x = 0; x < cells.width; ++x) {
      left(x, y) = cells(x, y);
      // Beneath the object, the surface is all that is known.
      const bool beneath = object((2 * x + 1) * coarse.width / (2 * cells.width),
                                  (2 * y + 1) * coarse.height / (2 * cells.height)) != 0;
      left(x, y).mean = beneath ? 0 : cells(x, y).mean - mesh(x, y);
    }
  }
  const Image<float> detail = FitMesh(left, true);
  for (std::size_t k = 0; k < mesh.size(); ++k) mesh.pixels()[k] += detail.pixels()[k];
  return mesh;
}

}  // namespace

Image<float> StiffBackground(const Recipe& recipe, const Image<CellLevel>& survey,
                             const Image<CellLevel>& cells, Reduction& frame) {
  if (recipe.sky_method == SkyMethod::kOff || survey.empty()) return {};
  const bool asked = AsksForStiffSky(recipe);
  const bool automatic = recipe.sky_model == SkyModel::kAuto;
  // Dithered neighbours have already taken away what is much wider than the dither.
  const bool keeps_wide_light = frame.off_source || !frame.has_running_sky;
  const bool may_be_wide = automatic && (frame.off_source || recipe.sky_method == SkyMethod::kBackground) &&
                           frame.findings.wide_object.value_or(true);
  if (!asked && !may_be_wide && recipe.sky_mask.empty()) return {};

  SkySurvey clear(WithoutMasked(survey, recipe.sky_mask, frame.size(), frame.to_first));
  const bool mostly_masked =
      !recipe.sky_mask.empty() && clear.known < kClearShareForMesh * static_cast<double>(survey.size());
  const bool all_masked =
      !recipe.sky_mask.empty() &&
      (clear.known == 0 || (!asked && !(automatic && mostly_masked) && std::isnan(LevelOf(cells).mean)));
  if (all_masked) {
    frame.warnings.emplace_back(
        "sky.mask leaves no sky to measure: the faintest parts of the frame are taken for sky");
    clear = SkySurvey(survey);
  }
  const std::optional<WideLight> light = keeps_wide_light ? FindWideLight(clear) : std::nullopt;
  const bool has_flat = frame.masters->planes.has_flat || frame.has_running_sky;
  const bool wide = may_be_wide && (frame.findings.wide_object ||
                                    (light && JudgeShape(clear, *light, has_flat) == Resemblance::kObject));
  if (!asked && !wide && !all_masked && !(automatic && mostly_masked)) return {};

  const SkyFindings& findings = frame.findings;
  std::optional<SkySurface> surface;
  if (!findings.wide_light.empty()) {
    const Affine to_light = findings.to_wide_light.After(frame.to_first);
    surface = FitBeneath(clear, clear.Resample(SkySurvey(findings.wide_light), to_light, frame.size()),
                         findings.curved_sky);
  }
  if (!surface) {
    const StiffSky sky = FitStiffSky(clear, light, has_flat, asked);
    if (!sky.measured && !all_masked) frame.warnings.emplace_back(kNoSkyWarning);
    surface = sky.surface;
  }
  if (recipe.sky_model == SkyModel::kConstant) return Tabulated({{(*surface)({})}}, {1, 1});
  if (light && !asked && !mostly_masked) {
    if (auto mesh = MeshAround(*surface, clear, *light, cells)) return *std::move(mesh);
  }
  constexpr Size kSmoothGrid{32, 32};
  return Tabulated(*surface, kSmoothGrid);
}

}  // namespace nightjar
