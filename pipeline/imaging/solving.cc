#include "pipeline/imaging/solving.h"

#include <algorithm>
#include <set>

#include "pipeline/astrometry/image_stars.h"
#include "pipeline/astrometry/record.h"
#include "pipeline/astrometry/solver.h"
#include "pipeline/base/status.h"
#include "pipeline/frame/names.h"
#include "pipeline/imaging/sweep.h"

namespace nightjar {
namespace {

// Less is not worth resampling for, and may be the air's. The stack's WCS then describes it.
bool IsWorthRemoving(const Distortion& distortion, Size size) {
  constexpr double kLeastShift = 0.25;  // pixels
  double largest = 0;
  for (const double x : {0.0, 0.5, 1.0}) {
    for (const double y : {0.0, 0.5, 1.0}) {
      const Point pixel{x * (size.width - 1), y * (size.height - 1)};
      largest = std::max(largest, Distance(distortion(pixel), pixel));
    }
  }
  return largest > kLeastShift;
}

bool MayFitOptics(const ChainContext& context) {
  const Recipe& recipe = context.recipe;
  return context.catalog && recipe.solve && recipe.undistort && recipe.solve_order > 1 &&
         recipe.distortion_x.empty() && recipe.registration != RegistrationMethod::kOff;
}

bool HasOwnDistortion(const SweptFrame& record) {
  return record.stored.info.distortion != nullptr;
}

astrometry::Field FieldOfStack(const Stack& stack, const Stack::Planes& planes, const Finished& measured) {
  const Recipe& recipe = stack.recipe();
  const double shot_variance = stack.shot_variance(), date = measured.products.front().NumberOf("MJD-AVG");
  astrometry::Field field{.size = planes.science.size,
                          .year = std::isnan(date) ? NAN : JulianYear(TimeOfMjd(date))};
  field.stars =
      recipe.sky_method == SkyMethod::kOff
          ? astrometry::FindStarsOverSky(stack.backend(), planes.science, planes.flags, shot_variance)
          : astrometry::FindStarsToSolve(stack.backend(), planes.science, planes.flags,
                                         measured.summary.noise * std::pow(recipe.output_scale, 2),
                                         shot_variance);
  // The stack lies on one frame's plane, which touches the sky at that frame's centre.
  const auto first = std::ranges::find(measured.frames, FrameStatus::kStacked, &FrameResult::status);
  const Rect bounds = measured.summary.bounds;
  if (first != measured.frames.end())
    field.axis = Affine::Shift(-bounds.x, -bounds.y)(first->registration.centre);
  return field;
}

absl::StatusOr<astrometry::Solution> SolveOwnStars(const StarCatalog& catalog, const Stack& stack,
                                                   const Stack::Planes& planes, astrometry::Field field,
                                                   const Finished& measured) {
  const astrometry::SolveOptions options{stack.recipe().solve_order};
  astrometry::Hint hint = astrometry::HintOf(stack.first_frame());
  if (hint.scale) *hint.scale *= stack.recipe().output_scale;
  if (const std::optional<SolvedField>& known = measured.summary.solved) {
    const auto expected = [&](Point at) { return measured.products.front().wcs->ToSky(at); };
    if (auto solved = astrometry::SolveAsExpected(catalog, field, expected, options); solved.ok())
      return solved;
    hint = {known->centre, known->scale};
  }
  return astrometry::SolveEvenInNebula(
      catalog, std::move(field), hint, options,
      {stack.backend(), planes.science, planes.flags, stack.shot_variance()});
}

}  // namespace

CoroutineJob FitOptics(ChainContext& context, astrometry::Locator& locator,
                       std::span<const SweptFrame> records, Size size) {
  const Recipe& recipe = context.recipe;
  std::vector<SweptFrame> trial;  // copies, since a sweep writes to them
  if (MayFitOptics(context)) std::ranges::copy_if(records, std::back_inserter(trial), &SweptFrame::usable);
  if (trial.size() < 2 || std::ranges::any_of(trial, HasOwnDistortion)) co_return absl::OkStatus();
  // The first if it will do, so that the stack's coordinates stay as they are while frames are added.
  const std::set<std::size_t> candidates = {0, trial.size() / 2, trial.size() - 1};
  for (const std::size_t index : candidates) {
    const Sweep::Reduced reduced = Sweep(context, trial, size, {.find_stars = true, .first = index}).Next();
    co_yield {};
    if (reduced.frames.empty() || !JudgeQuality(recipe, QualityOf(reduced.frames[0])).empty()) continue;
    const Reduction& frame = reduced.frames[0];
    astrometry::Field field{
        astrometry::FindStarsToSolve(context.backend, frame.sky_free, frame.planes.flags, frame.noise,
                                     frame.detector.shot_variance / frame.detector.exposure),
        size, astrometry::YearOf(frame.info)};
    if (frame.catalogue.stars.size() > field.stars.stars.size()) field.stars = frame.catalogue;
    const auto solution =
        locator.Find(*context.catalog, field, astrometry::HintOf(frame.info), recipe.solve_order);
    if (!solution) continue;
    if (solution->distortion && IsWorthRemoving(*solution->distortion, size))
      context.optics = solution->distortion;
    // A frame under cloud may solve, and yet have too few stars to show a distortion.
    if (context.optics || solution->matches.size() >= 50) break;
  }
  co_return absl::OkStatus();
}

bool NeedsOptics(const ChainContext& context, const SweptFrame& record, Size size) {
  return MayFitOptics(context) && record.solution && record.solution->distortion &&
         IsWorthRemoving(*record.solution->distortion, size);
}

void LocateFrame(const ChainContext& context, astrometry::Locator& locator,
                 astrometry::Locator::Method method, const FrameInfo& frame, const StarList& stars,
                 const Placement& placement, SweptFrame& record) {
  if (!context.catalog || !context.recipe.solve) return;
  record.solution = locator.Locate(*context.catalog, frame, stars, placement, method,
                                   context.recipe.solve_order, record.result);
}

void LendSolution(const SweptFrame& record, Layout& layout) {
  const astrometry::Solution* solution = record.solution.get();
  if (!solution || !record.stacked() || layout.solved()) return;
  layout.TakeSolvedWcs(solution->wcs, record.alignment->to_native,
                       {.stars = solution->stars, .residual = solution->residual});
}

Product WithSolution(const ChainContext& context, const SweptFrame& record, Product frame) {
  if (!record.solution) return frame;
  frame.wcs = record.solution->wcs;
  if (!frame.distortion) frame.distortion = record.solution->distortion;
  if (record.solution->matches.empty()) {
    frame.history.emplace_back("The WCS is that of a solved frame to which this one is registered.");
  } else {
    for (Keyword& keyword : astrometry::EvidenceKeywords(*context.catalog, *record.solution))
      frame.Set(std::move(keyword));
  }
  return frame;
}

std::shared_ptr<const astrometry::Solution> SolveStack(const StarCatalog* catalog, const Stack& stack,
                                                       const Stack::Planes& planes, Finished& measured) {
  if (!catalog || !stack.recipe().solve) return nullptr;
  Product& product = measured.products.front();
  StackSummary& summary = measured.summary;
  const astrometry::Field field = FieldOfStack(stack, planes, measured);
  // The stars of a stack that follows a moving target are trails.
  absl::StatusOr<astrometry::Solution> solved =
      stack.recipe().motion.empty()
          ? SolveOwnStars(*catalog, stack, planes, field, measured)
          : absl::NotFoundError("no frame of the moving target matches the catalogue");
  const bool on_grid = stack.layout().on_grid();  // which is its WCS, whatever its stars say
  if (solved.ok()) {
    if (!on_grid) {
      product.wcs = summary.wcs = solved->wcs, product.distortion = solved->distortion;
      summary.wcs->to_plane = solved->wcs.to_plane.After(Affine::Shift(-summary.bounds.x, -summary.bounds.y));
    }
    summary.solved = astrometry::Summarise(*solved, field.centre());
    for (Keyword& keyword : astrometry::EvidenceKeywords(*catalog, *solved)) product.Set(std::move(keyword));
    product.extensions.emplace_back(astrometry::MatchesTable(*catalog, *solved));
    if (const std::string doubt = astrometry::DoubtAbout(*solved); !doubt.empty()) measured.Warn(doubt);
    return std::make_shared<const astrometry::Solution>(*std::move(solved));
  }
  if (on_grid) return nullptr;
  if (summary.solved) {
    product.history.emplace_back("The WCS is that of the first frame that was solved.");
  } else {
    measured.Warn(fmt::format("the field did not solve, so the stack has {}: {}",
                              product.wcs ? "only its headers' WCS" : "no WCS", MessageOf(solved.status())));
  }
  return nullptr;
}

}  // namespace nightjar
