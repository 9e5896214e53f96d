#include "pipeline/imaging/differencing.h"

#include <algorithm>

#include "pipeline/base/status.h"
#include "pipeline/calibration/templates.h"
#include "pipeline/difference/planes.h"
#include "pipeline/difference/stack_blur.h"
#include "pipeline/difference/strays.h"
#include "pipeline/difference/variables.h"
#include "pipeline/geometry/measures.h"
#include "pipeline/imaging/sweep.h"
#include "pipeline/photometry/marks.h"

namespace nightjar {
namespace {

// Reduces the frames once more, to look at each candidate in each of them, and for what the stack rejected.
CoroutineJob JudgeInFrames(const ChainContext& context, std::vector<SweptFrame> records,
                           const Finished& finished, const difference::Subtraction& subtraction,
                           Plane<float> weight, std::vector<difference::Candidate>& candidates) {
  std::vector<difference::Candidate*> chosen;
  std::vector<Point> places;
  for (difference::Candidate& candidate : candidates) {
    if (difference::IsWorthALook(candidate))
      chosen.push_back(&candidate), places.push_back(candidate.position);
  }
  if (std::ranges::count(finished.frames, FrameStatus::kStacked, &FrameResult::status) < 2 || records.empty())
    co_return absl::OkStatus();
  for (std::size_t k = 0; k < records.size(); ++k) {
    records[k].result = finished.frames[k];
    if (records[k].result.reason == kOfAnotherField) records[k].result.excluded = true;
  }
  const FrameInfo& first = std::ranges::find_if(records, &SweptFrame::stacked)->stored.info;
  const Affine to_pixels = Affine::Shift(-finished.summary.bounds.x, -finished.summary.bounds.y);
  std::vector<std::vector<difference::Sighting>> sightings(chosen.size());
  difference::StraySearch strays(context.backend, context.recipe, subtraction);
  difference::VariableSearch variables(context.backend, context.recipe, subtraction, candidates,
                                       std::exchange(weight, {}), finished.summary.frames);
  for (Sweep sweep(context, records, {first.width, first.height}, {}); !sweep.done();) {
    const Sweep::Reduced reduced = sweep.Next();
    if (!reduced.frames.empty() && reduced.records[0]->stacked()) {
      const std::vector<difference::Sighting> own = difference::LookInFrame(
          context.backend, subtraction, reduced.frames[0], reduced.records[0]->result, to_pixels, places);
      for (std::size_t k = 0; k < own.size(); ++k) sightings[k].push_back(own[k]);
      strays.Add(reduced.frames[0], reduced.records[0]->result, to_pixels);
      variables.Add(reduced.frames[0], reduced.records[0]->result, to_pixels);
    }
    co_yield {};
  }
  for (std::size_t k = 0; k < chosen.size(); ++k)
    difference::JudgeByFrames(subtraction.match, sightings[k], *chosen[k]);
  std::vector<difference::Candidate> rejected = strays.Link();
  std::ranges::move(variables.Found(candidates), std::back_inserter(rejected));
  const Product& product = finished.products.front();
  difference::JoinCandidates(subtraction.match,
                             24 * (product.NumberOf("MJD-END") - product.NumberOf("MJD-BEG")),
                             std::move(rejected), candidates);
  co_return absl::OkStatus();
}

absl::StatusOr<difference::Subtraction> SubtractStored(const Stack& stack, const Stack::Planes& planes,
                                                       const StoredFrame& stored, const Finished& finished) {
  const Product& product = finished.products.front();
  NIGHTJAR_RETURN_IF_ERROR(CheckSubtractable(stack.recipe()));
  NIGHTJAR_ASSIGN_OR_RETURN(std::shared_ptr<const RawFrame> raw, stored.load());
  difference::Science science = ScienceOf(stack, planes, *product.wcs, product.distortion);
  if (const FrameInfo& first = stack.first_frame(); !stack.colours()) {
    science = difference::WithEvenBlur(stack.backend(), stack.recipe(), science, finished.summary,
                                       finished.frames, {first.width, first.height});
  }
  NIGHTJAR_ASSIGN_OR_RETURN(const difference::AlignedTemplate aligned,
                            difference::Template(stack.backend(), std::move(raw)).AlignWith(science));
  return difference::Subtract(stack.backend(), stack.recipe(), science, aligned);
}

}  // namespace

difference::Science ScienceOf(const Stack& stack, const Stack::Planes& planes, const Wcs& wcs,
                              std::shared_ptr<const Distortion> distortion) {
  difference::Science science{planes,
                              {wcs, std::move(distortion), planes.science.size},
                              stack.shot_variance(),
                              stack.recipe().scale_transparency};
  if (stack.recipe().sky_method == SkyMethod::kOff) {
    science.planes.science = difference::Duplicate(stack.backend(), planes.science);
    difference::RemoveSky(stack.backend(), science.planes.science);
  }
  return science;
}

std::vector<difference::NamedPlace> MarkedPlaces(const Recipe& recipe, const Notes& notes,
                                                 const StackSummary& stack, const difference::SkyGrid& grid) {
  const Affine to_pixels =
      Affine::Shift(-stack.bounds.x, -stack.bounds.y).After(stack.to_observation.Inverse());
  std::vector<difference::NamedPlace> places;
  for (const auto& [number, mark] : photometry::MarksIn(notes)) {
    const Point* point = std::get_if<Point>(&mark.place);
    places.push_back(
        {mark.name, point ? to_pixels(*point) : grid.ToPixel(std::get<SkyPosition>(mark.place))});
  }
  int number = 0;
  for (const Numbers& position : recipe.forced_positions)
    places.push_back({fmt::format("position {}", ++number), grid.ToPixel({position[0], position[1]})});
  return places;
}

std::vector<std::string> WarningsOf(const difference::Subtraction& subtraction, const StackSummary& stack) {
  std::vector<std::string> warnings = subtraction.warnings;
  // So far from a source, a forced flux is 8% too low.
  if (const double shift = subtraction.reference.shift;
      !stack.solved && shift > subtraction.match.fwhm() / 4) {
    warnings.push_back(
        fmt::format("the headers' WCS is {:.1f} arcsec from the template's, so candidates' coordinates and "
                    "forced positions may be off by as much: give --catalog",
                    3600 * shift * PixelScaleOf(subtraction.science.grid.wcs)));
  }
  return warnings;
}

std::string NotSubtracted(const StoredFrame& reference, const absl::Status& cause) {
  return fmt::format("the template {} is not subtracted: {}", reference.info.name, MessageOf(cause));
}

absl::Status CheckSubtractable(const Recipe& recipe) {
  if (recipe.motion.empty()) return absl::OkStatus();
  return BadInput("the stack follows a moving target, so its stars are trails");
}

CoroutineJob SubtractTemplate(const ChainContext& context, const Stack& stack,
                              std::vector<SweptFrame> records, const Notes& notes, Finished& finished,
                              Changes& changes) {
  if (finished.products.empty()) co_return absl::OkStatus();
  Product& product = finished.products.front();
  Stack::Planes planes;
  TemplateChoice choice;
  absl::StatusOr<difference::Subtraction> subtraction;
  for (std::vector<std::string> unfit; !subtraction.ok(); unfit.push_back(choice.frame->id)) {
    choice = ChooseTemplate(context.masters, stack.first_frame().filter, product.wcs,
                            {0, 0, finished.summary.bounds.width, finished.summary.bounds.height}, unfit);
    for (const std::string& warning : choice.warnings) finished.Warn(warning);
    if (!choice.frame) co_return absl::OkStatus();
    co_yield {};
    if (unfit.empty()) planes = stack.Resolve();
    subtraction = SubtractStored(stack, planes, *choice.frame, finished);
    if (!subtraction.ok()) finished.Warn(NotSubtracted(*choice.frame, subtraction.status()));
  }
  const std::string& name = choice.frame->info.name;
  Plane<float> weight = std::exchange(planes, {}).weight;
  co_yield {};
  difference::Search search = difference::FindCandidates(context.backend, context.recipe, *subtraction);
  for (const std::string& warning : WarningsOf(*subtraction, finished.summary)) finished.Warn(warning);
  for (const std::string& warning : search.warnings) finished.Warn(warning);
  for (CoroutineJob job = JudgeInFrames(context, std::move(records), finished, *subtraction,
                                        std::move(weight), search.candidates);
       job.Resume();)
    co_yield {};
  difference::AddToProduct(context.backend, *subtraction, name, search.candidates,
                           MarkedPlaces(context.recipe, notes, finished.summary, subtraction->science.grid),
                           product);
  finished.template_id = choice.frame->id;
  changes = {name, std::move(search.candidates)};
  co_return absl::OkStatus();
}

}  // namespace nightjar
