#include "pipeline/spectra/standard_star.h"

#include <algorithm>
#include <tuple>

#include "pipeline/astrometry/solution.h"
#include "pipeline/calibration/light_path.h"
#include "pipeline/calibration/slit_matching.h"
#include "pipeline/instrument/spectrograph.h"
#include "pipeline/spectra/airmass.h"
#include "pipeline/spectra/recent.h"

namespace nightjar::spectra {

// It keeps the solution that it may have borrowed, so that no other can take that one's address.
struct KnownStandard {
  std::shared_ptr<const SlitSolution> borrowed;
  StandardStar star;
};

namespace {

const response::Standard* ListedStandardOf(const FrameInfo& frame) {
  return response::FindStandard(frame.target, astrometry::PointingOf(frame));
}

absl::StatusOr<response::Response> ResponseOf(Finisher& finisher, const Recipe& recipe) {
  const std::optional<Observation>& observation = finisher.observation();
  if (!observation || observation->totals.frames == 0)
    return absl::FailedPreconditionError(finisher.results()[0].reason);
  const auto objects = observation->Objects();
  if (objects.empty()) return absl::FailedPreconditionError("no star is found on its slit");
  response::Counts counts = CountsOf(*objects[0], MeanAirmass(finisher.frames(), finisher.results()));
  const double middle = counts.wavelength[counts.wavelength.size() / 2];
  const double factor = ToMeanAirmass(finisher.frames(), finisher.results(), middle);
  for (std::size_t k = 0; k < counts.value.size(); ++k) counts.value[k] *= factor, counts.error[k] *= factor;
  const response::Standard* table = ListedStandardOf(observation->first);
  std::optional<response::Standard> hot;
  if (!table && recipe.star_magnitude > 0) {
    table = &hot.emplace(response::HotStar(recipe.star_temperature, recipe.star_magnitude, middle));
  }
  NIGHTJAR_ASSIGN_OR_RETURN(response::Response measured, response::MeasureResponse(counts, table));
  if (!recipe.telluric) measured.transmission.clear(), measured.transmission_error.clear();
  return measured;
}

StandardStar StarOf(Finisher& finisher, const absl::Status& reduced, const Recipe& recipe) {
  const FrameInfo& first = finisher.frames()[0].info;
  const std::string name = "the standard " + (first.target.empty() ? first.name : first.target);
  const absl::StatusOr<response::Response> measured = reduced.ok() ? ResponseOf(finisher, recipe) : reduced;
  StandardStar star{.target = first.target};
  if (!measured.ok()) {
    star.warnings.push_back(fmt::format("{} is not used: {}", name, MessageOf(measured.status())));
    return star;
  }
  star.response = *measured;
  for (const std::string& warning : measured->warnings) star.warnings.push_back(name + ": " + warning);
  for (const StoredFrame& frame : finisher.frames()) star.history.push_back("standard: " + frame.info.name);
  return star;
}

// Whether a standard's own observation has just done what ReduceStandard would, bit for bit.
bool HasReduced(Finisher& finisher, const CalibrationGroup& group, const Recipe& recipe) {
  const Observation& observation = *finisher.observation();
  const auto identity = [](const StoredFrame& frame) { return std::tie(frame.info.name, frame.info.start); };
  return std::ranges::equal(finisher.frames(), group.frames, {}, identity, identity) &&
         observation.placed.empty() && recipe.find_objects && observation.options.subtract_sky &&
         !observation.options.nodded && !observation.solution->from_sky();
}

void DoubtStandard(const CalibrationGroup& group, const FrameInfo& target, StandardStar& star) {
  if (MatchFilters(group.info(), target) == FilterMatch::kOther) {
    star.warnings.push_back(
        fmt::format("the standard {} was taken through another filter, so the flux is wrong by their ratio",
                    star.target));
  }
  if (!IsOfSameNight(group, target)) {
    star.warnings.push_back(
        fmt::format("the standard {} is {:.0f} days from the target, and the air may differ", star.target,
                    SecondsFrom(group, target) / 86400));
  }
}

CoroutineJob ReduceStandard(const ChainContext& context, std::vector<StoredFrame> frames,
                            KnownStandard& known) {
  // What places the target's objects says nothing of the star.
  Recipe recipe = context.recipe;
  recipe.find_objects = true;
  if (recipe.sky_method == SkyMethod::kOff) recipe.sky_method = SkyMethod::kBackground;
  const ChainContext own{context.backend, context.masters, recipe};
  Finisher finisher(own, std::move(frames),
                    {.other_solution = known.borrowed,
                     .insists = known.borrowed && known.borrowed->from_sky(),
                     .finds_hidden_nod = true});
  CoroutineJob job = finisher.Run();
  while (job.Resume()) co_yield {};
  known.star = StarOf(finisher, job.status(), recipe);
  co_return absl::OkStatus();
}

}  // namespace

CoroutineJob FindStandardStar(const ChainContext& context, Observation& observation, Finisher* its_finisher) {
  auto groups = ChooseSlitCalibration(context.masters.groups(), observation.first, context.recipe).standards;
  const FrameInfo& target = observation.first;
  // A star of known flux gives the telluric bands too, but the infrared's change from night to night.
  std::ranges::stable_sort(groups, {}, [&](const CalibrationGroup* group) {
    return std::pair(target.infrared && !IsOfSameNight(*group, target),
                     ListedStandardOf(group->info()) == nullptr);
  });
  auto& recent = context.masters.Shared<Recent<KnownStandard>>();
  std::vector<std::string> refusals;
  for (const CalibrationGroup* group : groups) {
    KnownStandard known{SlitsDiffer(group->info(), observation.first) ? nullptr : observation.solution};
    const std::string key = fmt::format("{}.{} {} {}", group->id, group->frames.size(),
                                        context.masters.Signature(group->info(), context.recipe),
                                        static_cast<const void*>(known.borrowed.get()));
    if (const KnownStandard* earlier = recent.Find(key, context.recipe)) {
      known = *earlier;
    } else {
      if (its_finisher && HasReduced(*its_finisher, *group, context.recipe)) {
        known.star = StarOf(*its_finisher, absl::OkStatus(), context.recipe);
      } else {
        for (CoroutineJob job = ReduceStandard(context, group->frames, known); job.Resume();) co_yield {};
      }
      recent.Put(key, context.recipe, known);
    }
    if (known.star.response) DoubtStandard(*group, target, known.star);
    known.star.warnings.insert(known.star.warnings.begin(), refusals.begin(), refusals.end());
    refusals = known.star.warnings;
    observation.standard = std::make_shared<const StandardStar>(std::move(known.star));
    if (observation.standard->response) break;
  }
  co_return absl::OkStatus();
}

response::Counts CountsOf(const extraction::ObjectSpectrum& object, double airmass) {
  response::Counts counts{object.wavelength,
                          {object.counts.begin(), object.counts.end()},
                          {object.error.begin(), object.error.end()},
                          airmass};
  for (std::size_t k = 0; k < counts.value.size(); ++k) {
    if (object.mask[k] != 0) counts.value[k] = NAN;
  }
  return counts;
}

}  // namespace nightjar::spectra
