#include "client/cli/commands/simulate_camera.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "client/cli/simulator/archive.h"
#include "client/cli/simulator/focal_plane.h"

namespace nightjar::cli {
namespace {

// Empty unless all between the commas are finite numbers.
std::vector<double> CommaNumbers(const std::string& text) {
  std::vector<double> numbers;
  for (const std::string& field : std::vector<std::string>(absl::StrSplit(text, ','))) {
    if (!absl::SimpleAtod(field, &numbers.emplace_back()) || !std::isfinite(numbers.back())) return {};
  }
  return numbers;
}

bool IsFrameNumber(double number) {
  return number >= 1 && number <= 1e6 && number == std::floor(number);
}

// Of the numbers X,Y,FLUX, and up to `more` after them.
std::optional<simulator::Star> SourceIn(const std::vector<double>& numbers, std::size_t more = 0) {
  if (numbers.size() < 3 || numbers.size() > 3 + more || std::hypot(numbers[0], numbers[1]) >= 1e6 ||
      numbers[2] < 0 || numbers[2] >= 1e12) {
    return std::nullopt;
  }
  return simulator::Star{{numbers[0], numbers[1]}, numbers[2]};
}

absl::Status AddSources(const CameraFlags& flags, simulator::Night& night) {
  simulator::Scene& scene = night.scene;
  for (const std::string& text : flags.stars) {
    const auto star = SourceIn(CommaNumbers(text));
    if (!star) return UsageError("--add-star takes X,Y,FLUX, such as 100,80.5,25, and not '{}'", text);
    scene.stars.push_back(*star);
  }
  for (const std::string& text : flags.galaxies) {
    const auto source = SourceIn(CommaNumbers(text));
    if (!source) return UsageError("--add-galaxy takes X,Y,FLUX, such as 100,80.5,9000, and not '{}'", text);
    scene.galaxies.push_back({source->position, source->flux, 8, 0.6, 30});
  }
  for (const std::string& text : flags.supernovae) {
    const std::vector<double> numbers = CommaNumbers(text);
    const auto star = SourceIn(numbers, 1);
    const double first = numbers.size() == 4 ? numbers[3] : 1;
    if (!star || !IsFrameNumber(first))
      return UsageError("--supernova takes X,Y,FLUX[,FRAME], such as 100,80.5,300,4, and not '{}'", text);
    const auto index = static_cast<std::size_t>(first) - 1;
    scene.supernovae.push_back(
        {*star, index < night.science.size() ? night.science[index].start : absl::InfiniteFuture()});
  }
  return absl::OkStatus();
}

// A flag that gives some science frames another value of `member`.
struct Spell {
  const char *flag, *form;
  double simulator::Exposure::*member;
  double lowest, highest;

  absl::Status Apply(const std::vector<std::string>& texts, std::vector<simulator::Exposure>& science) const {
    for (const std::string& text : texts) {
      const std::vector<double> numbers = CommaNumbers(text);
      if (numbers.size() != 3 || !IsFrameNumber(numbers[0]) || !IsFrameNumber(numbers[1]) ||
          numbers[0] > numbers[1] || numbers[2] < lowest || numbers[2] > highest) {
        return UsageError(
            "{} takes FIRST,LAST,{}, with frames counted from 1 and then {:g} to {:g}, and not '{}'", flag,
            form, lowest, highest, text);
      }
      const std::size_t end = std::min(static_cast<std::size_t>(numbers[1]), science.size());
      for (auto k = static_cast<std::size_t>(numbers[0]) - 1; k < end; ++k) science[k].*member = numbers[2];
    }
    return absl::OkStatus();
  }
};
constexpr Spell kCloudSpell{"--cloud", "SHARE", &simulator::Exposure::transparency, 0, 1};
constexpr Spell kSeeingSpell{"--bad-seeing", "FWHM", &simulator::Exposure::fwhm, 0.5, 50};

absl::StatusOr<simulator::FocalPlane> PlaneOf(const CameraFlags& flags,
                                              const simulator::NightOptions& options) {
  constexpr int kMostDetectors = 256, kLongestSide = 40000;
  simulator::FocalPlane plane{.gap = flags.gap};
  const std::vector<std::string> counts = absl::StrSplit(flags.detectors, 'x');
  if (counts.size() != 2 || !absl::SimpleAtoi(counts[0], &plane.columns) ||
      !absl::SimpleAtoi(counts[1], &plane.rows) || std::min(plane.columns, plane.rows) < 1 ||
      plane.columns > kMostDetectors / plane.rows) {
    return UsageError("--detectors takes COLUMNSxROWS, such as 2x2, for up to {} detectors, and not '{}'",
                      kMostDetectors, flags.detectors);
  }
  if (std::max(plane.WidthWith(options.width), plane.HeightWith(options.height)) > kLongestSide)
    return UsageError("the detectors together may have at most {} pixels a side", kLongestSide);
  return plane;
}

absl::Status Furnish(const CameraFlags& flags, std::uint64_t seed, const std::string& target,
                     simulator::Night& night) {
  night.scene.wcs.tangent_point.ra = std::fmod(149.0 + static_cast<double>(seed), 360);
  night.scene.blurs_galaxies = true;
  for (auto* exposures : {&night.calibrations, &night.science}) {
    for (simulator::Exposure& exposure : *exposures) exposure.noise_seed = seed;
  }
  for (simulator::Exposure& exposure : night.science) {
    exposure.target = target;
    if (flags.wcs == "true") exposure.wcs_error = Point{};
    if (flags.wcs == "rough") exposure.wcs_error = Point{14, -9};
    if (flags.wcs == "none") exposure.wcs_error.reset();
  }
  NIGHTJAR_RETURN_IF_ERROR(kCloudSpell.Apply(flags.cloud, night.science));
  NIGHTJAR_RETURN_IF_ERROR(kSeeingSpell.Apply(flags.bad_seeing, night.science));
  return AddSources(flags, night);
}

}  // namespace

std::vector<Option> CameraFlags::Options() {
  return {
      {"--colour", "", "The CCD behind a Bayer mosaic, as in a one-shot colour camera.", &colour},
      {"--detectors", "CxR", "Columns and rows of detectors, each of --size, called CCD1, CCD2 and so on.",
       &detectors},
      {.name = "--gap",
       .value = "PIXELS",
       .help = "Between detectors.",
       .target = &gap,
       .range = {{0, 5000}}},
      {"--wcs",
       "",
       "The header's WCS; auto is a little off for nir or several detectors, and otherwise none; rough is 5 "
       "arcseconds off.",
       &wcs,
       {"auto", "true", "rough", "none"}},
      {"--add-star", "X,Y,FLUX", "One more star, at this pixel of the first frame, of so many ADU/s.",
       &stars},
      {"--add-galaxy", "X,Y,FLUX", "The same for a large galaxy.", &galaxies},
      {"--supernova", "X,Y,FLUX[,FRAME]",
       "A star that the catalogue and the template lack, from this science frame on. Frames count from 1.",
       &supernovae},
      {"--cloud", "FIRST,LAST,SHARE", "These science frames get only this share of the stars' light.",
       &cloud},
      {"--bad-seeing", "FIRST,LAST,FWHM", "These science frames have stars of so many pixels.", &bad_seeing},
      {"--catalog-out", "FILE", "Writes the sky's stars here, as a CSV catalogue with a zero point of 25.",
       &catalog_file},
      {"--template-out", "FILE", "Writes a deep image of the sky here, without the supernovae.",
       &template_file},
      {.name = "--template-fwhm",
       .value = "PIXELS",
       .help = "The seeing of that image. Default: 0.8 of --fwhm.",
       .target = &template_fwhm,
       .range = {{0.5, 50}}}};
}

absl::StatusOr<CameraPlan> CameraFlags::Plan(const simulator::NightOptions& options,
                                             const std::string& target) const {
  NIGHTJAR_ASSIGN_OR_RETURN(const simulator::FocalPlane plane, PlaneOf(*this, options));
  // Every seed has the same camera, so that a daemon can pool the calibrations of several runs, and each has
  // its own field and noise.
  simulator::CameraOptions camera =
      simulator::CameraFor({.kind = options.kind, .width = options.width, .height = options.height});
  if (colour) camera.bayer_response = {0.6f, 1, 1, 0.45f};
  CameraPlan plan{simulator::MakeNights(options, camera, plane)};
  for (simulator::Night& night : plan.detectors)
    NIGHTJAR_RETURN_IF_ERROR(Furnish(*this, options.seed, target, night));

  const simulator::Scene& scene = plan.detectors.front().scene;
  if (!catalog_file.empty()) plan.files.emplace_back(catalog_file, simulator::CatalogCsv(scene));
  if (!template_file.empty()) {
    const int margin = static_cast<int>(std::ceil(1.25 * options.dither)) + 16;
    const simulator::TemplateOptions deep{
        .field = {-margin, -margin, plane.WidthWith(options.width) + 2 * margin,
                  plane.HeightWith(options.height) + 2 * margin},
        .fwhm = template_fwhm.value_or(0.8 * options.fwhm),
        .filter = simulator::FilterOf(options),
        .seed = options.seed};
    plan.files.emplace_back(template_file, simulator::TakeTemplate(scene, deep).Fits());
  }
  return plan;
}

}  // namespace nightjar::cli
