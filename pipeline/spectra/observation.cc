#include "pipeline/spectra/observation.h"

#include <algorithm>
#include <cmath>

#include "pipeline/astrometry/solution.h"
#include "pipeline/fits/text.h"
#include "pipeline/frame/spectrograph_setup.h"
#include "pipeline/spectra/names.h"

namespace nightjar::spectra {
namespace {

extraction::Options ExtractionOptions(const Recipe& recipe, const FrameInfo& frame,
                                      const std::vector<PlacedObject>& placed,
                                      const Orientation& orientation) {
  return {.apertures = AperturesOf(placed, orientation),
          .find_objects = recipe.find_objects,
          .sigma = recipe.object_sigma,
          .boxcar_width = recipe.boxcar_width,
          .reject_cosmic_rays = recipe.cosmic_rays,
          .subtract_sky = recipe.sky_method != SkyMethod::kOff,
          .nodded = MayNod(recipe, frame),
          .first_position = orientation.first_across()};
}

void AddOnce(const std::vector<std::string>& more, std::vector<std::string>& warnings) {
  for (const std::string& warning : more) {
    if (std::ranges::find(warnings, warning) == warnings.end()) warnings.push_back(warning);
  }
}

// The partner's dark current goes with its sky.
std::vector<std::string> Relevant(std::vector<std::string> warnings, bool nodded) {
  if (nodded)
    std::erase_if(warnings, [](const std::string& warning) { return warning.starts_with("no dark"); });
  return warnings;
}

// Empty unless the arc's slit may lie elsewhere, and nothing shows whether it does.
std::string UnconfirmedArc(const Observation& observation) {
  const std::string &ours = SpectrographOf(observation.first).slit, &arc = observation.solution->arc_slit;
  if (observation.totals.with_flexure > 0 || ours.empty() || arc.empty() || LowerCase(ours) == LowerCase(arc))
    return {};
  std::string evidence = "no sky line shows whether the wavelengths hold";
  if (const auto& star = observation.standard; star && star->response &&
                                               star->target == observation.first.target &&
                                               !star->response->standard.empty()) {
    const double shift = star->response->shift;
    if (std::abs(shift) < observation.solution->slits[0].line_width * observation.grid.step) return {};
    evidence =
        fmt::format("the star's lines show that {:+.0f} Angstroms must be added to its wavelengths", shift);
  }
  return fmt::format("the arc is of the slit {}, the frames are of {}, and {}", arc, ours, evidence);
}

}  // namespace

Observation::Observation(const ChainContext& context, std::shared_ptr<const SlitSolution> slit_solution,
                         const FrameInfo& first_frame, std::vector<PlacedObject> placed_objects)
    : solution(std::move(slit_solution)),
      first(first_frame),
      placed(std::move(placed_objects)),
      measures_flexure(context.recipe.flexure),
      options(ExtractionOptions(context.recipe, first, placed, solution->orientation)),
      stack(context.backend, solution->slits, solution->size, options) {
  const extraction::Spectrum2d empty = stack.Image();
  grid = {empty.first_wavelength, empty.step}, grid_size = empty.science.size;
}

FrameResult Observation::Count(const PreparedFrame& frame, const extraction::FrameReport& report,
                               bool awaits_partner) {
  const bool nodded = report.partner >= 0 || awaits_partner;
  FrameResult result{.status = report.used ? FrameStatus::kStacked : FrameStatus::kRejected,
                     .warnings = Relevant(frame.warnings, nodded),
                     .provisional = awaits_partner,
                     .quality = {.fwhm = report.fwhm, .transparency = report.transparency}};
  AddOnce(solution->warnings, result.warnings);
  for (const auto& [name, value] : {std::pair(figure::kSky, report.sky),
                                    {figure::kFlexure, frame.flexure},
                                    {figure::kDrift, report.shift},
                                    {figure::kFrameSnr, report.snr},
                                    {figure::kSkyResidual, report.sky_chi},
                                    {figure::kLineResidual, report.line_chi},
                                    {figure::kCosmicRays, report.cosmic_rays}}) {
    if (std::isfinite(value)) result.figures.emplace(name, value);
  }
  if (!report.used) {
    result.reason = report.warnings.empty() ? "it could not be extracted" : report.warnings.back();
    return result;
  }
  AddOnce(report.warnings, result.warnings);
  AddOnce(Relevant(frame.masters->warnings, nodded), warnings);
  // What is doubtful in the first frame's header, such as its gain, holds for the others.
  if (!masters) masters = frame.masters, AddOnce(Relevant(frame.warnings, nodded), warnings);
  ++totals.frames, totals.seconds += frame.exposure.seconds, totals.weight += report.weight;
  if (std::isfinite(frame.flexure)) ++totals.with_flexure;
  if (frame.sky_contradicts) ++totals.contradicting;
  if (report.partner >= 0) ++totals.paired;
  result.weight = report.weight;
  if (totals.weight > 0) result.stack_depth = 5 / std::sqrt(totals.weight);
  return result;
}

std::vector<const extraction::ObjectSpectrum*> Observation::Objects() const {
  std::vector<const extraction::ObjectSpectrum*> objects;
  for (const extraction::ObjectSpectrum& object : stack.Spectra()) objects.push_back(&object);
  std::ranges::stable_sort(objects, {}, [](const extraction::ObjectSpectrum* object) {
    return std::pair(object->aperture < 0, std::isfinite(object->significance) ? -object->significance : 0);
  });
  return objects;
}

Rect Observation::Bounds() const {
  return totals.frames == 0
             ? Rect()
             : Rect{0, solution->orientation.first_across(), grid_size.width, grid_size.height};
}

StackSummary Observation::Summary() const {
  StackSummary summary{.frames = totals.frames, .exposure = totals.seconds, .warnings = warnings};
  AddOnce(solution->warnings, summary.warnings);
  if (totals.frames == 0) return summary;
  summary.bounds = Bounds();
  if (totals.weight > 0) summary.depth = 5 / std::sqrt(totals.weight);
  for (const extraction::ObjectSpectrum& object : stack.Spectra()) {
    if (object.found) summary.fwhm = std::fmin(summary.fwhm, object.fwhm);
  }
  AddOnce(stack.Warnings(), summary.warnings);
  if (standard) AddOnce(standard->warnings, summary.warnings);
  if (std::string doubt = UnconfirmedArc(*this); !doubt.empty()) {
    summary.warnings.push_back(std::move(doubt));
  } else if (measures_flexure && totals.with_flexure < totals.frames && !IsStandardStar(first)) {
    summary.warnings.push_back(fmt::format(
        "no sky line shows the flexure of {} of the {} frames, so their wavelengths may be shifted",
        totals.frames - totals.with_flexure, totals.frames));
  }
  return summary;
}

bool IsStandardStar(const FrameInfo& frame) {
  return SpectrographOf(frame).standard ||
         response::FindStandard(frame.target, astrometry::PointingOf(frame));
}

FrameResult Failure(const FrameInfo& frame, const absl::Status& cause) {
  // A bright star's short exposures show no sky lines, and may still serve with a target's wavelengths.
  if (frame.infrared && IsStandardStar(frame) && absl::IsFailedPrecondition(cause)) {
    return {.status = FrameStatus::kCalibration,
            .reason =
                "without an arc or sky lines it gets no spectrum of its own, and serves only as a standard"};
  }
  return {.status = FrameStatus::kFailed, .reason = MessageOf(cause)};
}

}  // namespace nightjar::spectra
