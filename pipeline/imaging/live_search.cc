// The jobs of the search. What becomes of their findings is in live_search_verdicts.cc.
#include "pipeline/imaging/live_search.h"

#include <algorithm>
#include <array>
#include <set>

#include "pipeline/base/status.h"
#include "pipeline/curves/request.h"
#include "pipeline/geometry/measures.h"
#include "pipeline/imaging/imaging_engine.h"
#include "pipeline/imaging/sweep.h"
#include "pipeline/statistics/binning.h"

namespace nightjar {
namespace {

difference::Science ScienceOfFrame(Backend& backend, const Reduction& frame, difference::SkyGrid grid) {
  const double shot = frame.detector.shot_variance / frame.detector.exposure;
  difference::Science science{
      {frame.sky_free, frame.planes.variance, frame.planes.flags}, std::move(grid), shot};
  if (!science.planes.variance) {
    // A colour mosaic's grey image has none. Each of its pixels is a mean of four, which it shares with its
    // neighbours, so a star is hidden as well as by the white noise of one.
    science.planes.variance = backend.New<float>(frame.size());
    backend.Run(AddScaled{frame.sky_free, static_cast<float>(shot), frame.sky_free, 0,
                          static_cast<float>(4 * frame.noise * frame.noise), science.planes.variance});
  }
  return science;
}

// A finished observation's candidates are those of its product, whatever template has come since.
void NoteUnsearched(const std::string& template_name, Alerts& alerts) {
  if (alerts.template_name == template_name) return;
  alerts.warnings = {
      fmt::format("the finished stack was not compared with {}: finish again to search it", template_name)};
}

}  // namespace

bool LiveSearch::IsOutdated() {
  const MasterStore& library = engine_.masters();
  if (std::exchange(library_seen_, library.revision()) != library.revision()) {
    has_templates_ = std::ranges::any_of(library.groups(), [](const CalibrationGroup& group) {
      return group.info().type == FrameType::kTemplate;
    });
  }
  // After a restart, a stack of only the newest frames would refute what the earlier ones have shown.
  if (!has_templates_ || !engine_.ready() || AreAllExcluded() ||
      engine_.frames_seen_ < engine_.stored().size())
    return false;
  return !compared_ || compared_->stack != engine_.revision() || compared_->library != library.revision() ||
         compared_->notes != engine_.notes();
}

bool LiveSearch::AreAllExcluded() const {
  return !engine_.frames().empty() && std::ranges::all_of(engine_.frames(), &FrameResult::excluded);
}

bool LiveSearch::due() {
  return comparing_ || looking_back_ || lacks_frames_ || MustWithdrawAll() || IsOutdated();
}

absl::Status LiveSearch::Advance(bool settled) {
  settled_ = settled;
  WithdrawIfAllExcluded();
  if (!comparing_ && IsOutdated()) comparing_.emplace(Compare());
  if (!comparing_ && !looking_back_ && lacks_frames_) looking_back_.emplace(LookBack());
  std::optional<CoroutineJob>& job = comparing_ ? comparing_ : looking_back_;
  if (!job) return absl::OkStatus();
  const absl::StatusOr<bool> done = job->Advance();
  if (!done.ok()) {
    Clear();
  } else if (*done) {
    job.reset();
  }
  return done.status();
}

void LiveSearch::Clear() {
  comparing_.reset(), looking_back_.reset();
  compared_.reset(), template_.reset(), last_.reset();
  lacks_frames_ = false;
}

TemplateChoice LiveSearch::Choose(const StackSummary& stack) const {
  return ChooseTemplate(engine_.masters(), engine_.stored().front().info.filter, stack.wcs, stack.bounds,
                        unfit_.ids);
}

absl::Status LiveSearch::OpenTemplate(const StoredFrame& chosen) {
  if (std::exchange(template_id_, chosen.id) != chosen.id) {
    looking_back_.reset(), template_.reset(), searched_.reset();
    log_ = {};
  }
  if (template_) return absl::OkStatus();
  NIGHTJAR_ASSIGN_OR_RETURN(std::shared_ptr<const RawFrame> raw, chosen.load());
  template_.emplace(engine_.backend(), std::move(raw));
  return absl::OkStatus();
}

CoroutineJob LiveSearch::SubtractFrom(const difference::Science& science,
                                      difference::Subtraction& subtraction) {
  const absl::StatusOr<difference::AlignedTemplate> aligned = template_->AlignWith(science);
  if (!aligned.ok()) co_return aligned.status();
  co_yield {};
  absl::StatusOr<difference::Subtraction> made =
      Subtract(engine_.backend(), engine_.recipe(), science, *aligned);
  if (!made.ok()) co_return made.status();
  subtraction = *std::move(made);
  co_yield {};
  co_return absl::OkStatus();
}

std::optional<LiveSearch::LatestFrame> LiveSearch::Latest() const {
  if (!engine_.latest_) return std::nullopt;
  const FrameResult& result = engine_.frames()[engine_.latest_index_];
  if (result.status != FrameStatus::kStacked || result.excluded) return std::nullopt;
  return LatestFrame{*engine_.latest_, result, engine_.latest_index_};
}

bool LiveSearch::SearchedFrame::HasBlemish(Point on_detector, Point in_stack, double fwhm) const {
  constexpr double kSamePixel = 1.5;
  return std::ranges::any_of(peaks, [&](const auto& peak) {
    return Distance(peak.first, on_detector) < kSamePixel && Distance(peak.second, in_stack) > fwhm / 2;
  });
}

// A frame that cannot be matched, as under cloud, shows nothing: the stack is still searched.
CoroutineJob LiveSearch::SearchFrame(const LatestFrame& latest, const Comparison& comparison) {
  const Reduction& frame = latest.frame;
  const Affine& to_stack = latest.result.registration.to_stack;
  const std::shared_ptr<const Distortion>& distortion = latest.result.registration.distortion;
  Wcs wcs = *comparison.summary.wcs;
  wcs.to_plane = wcs.to_plane.After(to_stack);
  const difference::Science science =
      ScienceOfFrame(engine_.backend(), frame, {wcs, distortion, frame.size()});
  difference::Subtraction subtraction;
  CoroutineJob job = SubtractFrom(science, subtraction);
  while (job.Resume()) co_yield {};
  const SearchedFrame before =
      std::exchange(searched_, SearchedFrame{latest.number, comparison.summary.frames})
          .value_or(SearchedFrame());
  if (!job.status().ok()) co_return absl::OkStatus();
  const double transparency = latest.result.quality.transparency;
  const double scale = engine_.recipe().scale_transparency && transparency > 0 ? 1 / transparency : 1;
  for (const auto& peak : FindCandidates(engine_.backend(), engine_.recipe(), subtraction).candidates) {
    if (peak.weed != difference::Weed::kNone || IsGhost(peak)) continue;
    const Point place = to_stack(distortion ? (*distortion)(peak.position) : peak.position);
    searched_->peaks.emplace_back(peak.position, place);
    if (before.HasBlemish(peak.position, place, comparison.subtraction.match.fwhm())) continue;
    searched_->findings.push_back(
        {comparison.FluxAt(comparison.PixelOf(place), {scale * peak.flux.value, scale * peak.flux.error})});
  }
  co_return absl::OkStatus();
}

// Frames may come between the slices, so it works on what there was when it began.
CoroutineJob LiveSearch::Compare() {
  compared_ = {engine_.revision(), engine_.masters().revision(), engine_.notes()};
  const auto comparison = std::make_shared<Comparison>(Comparison{engine_.summary()});
  StackSummary& summary = comparison->summary;
  summary.wcs = curves::SkyOf(engine_.notes(), summary);
  // The fault may have been the stack's, as under cloud.
  if (summary.frames >= 2 * unfit_.frames) unfit_ = {};
  const TemplateChoice choice = Choose(summary);
  comparison->warnings = unfit_.warnings;
  std::ranges::copy(choice.warnings, std::back_inserter(comparison->warnings));
  if (!choice.frame) {
    unfit_ = {};
    TellOnly(comparison->warnings);
    co_return absl::OkStatus();
  }
  comparison->template_name = choice.frame->info.name;
  const std::optional<LatestFrame> latest = Latest();
  const std::uint64_t generation = engine_.generation();

  absl::Status subtracted = CheckSubtractable(engine_.recipe());
  if (subtracted.ok()) subtracted = OpenTemplate(*choice.frame);
  if (subtracted.ok()) {
    const Stack& stack = engine_.live_->stack();
    Wcs wcs = *summary.wcs;
    wcs.to_plane = wcs.to_plane.After(Affine::Shift(summary.bounds.x, summary.bounds.y));
    const difference::Science science = ScienceOf(stack, stack.Resolve(), wcs, nullptr);
    CoroutineJob job = SubtractFrom(science, comparison->subtraction);
    while (job.Resume()) co_yield {};
    subtracted = job.status();
  }
  if (!subtracted.ok()) {
    unfit_.ids.push_back(choice.frame->id), unfit_.frames = summary.frames;
    unfit_.warnings.push_back(NotSubtracted(*choice.frame, subtracted));
    if (Choose(summary).frame) {
      compared_.reset();  // so that the next is tried at once
    } else {
      TellOnly(std::exchange(unfit_, {}).warnings);
    }
    co_return absl::OkStatus();
  }

  const difference::Search found =
      settled_ ? difference::Search()
               : FindCandidates(engine_.backend(), engine_.recipe(), comparison->subtraction);
  const bool searches = !settled_;
  if (searches && latest && summary.frames > 1 && (!searched_ || searched_->number != latest->number)) {
    co_yield {};
    for (CoroutineJob job = SearchFrame(*latest, *comparison); job.Resume();) co_yield {};
  }
  Alerts alerts = searches ? Revised(*comparison, found) : alerts_ ? *alerts_ : Alerts();
  if (!searches) NoteUnsearched(comparison->template_name, alerts);
  MeasureTargets(*comparison, alerts);
  Follow(alerts);
  if (latest)
    log_.Look(engine_.backend(), comparison->subtraction, summary.bounds, latest->frame, latest->result,
              latest->number, generation);
  last_ = comparison;
  Tell(std::move(alerts));
  co_return absl::OkStatus();
}

CoroutineJob LiveSearch::LookBack() {
  const std::shared_ptr<const Comparison> comparison = last_;
  const std::uint64_t generation = engine_.generation();
  const ChainContext context = engine_.live_->context();
  std::vector<SweptFrame> records = engine_.ReducedRecords();
  const std::size_t first = log_.FirstLacking(engine_.frames(), generation);
  std::set<std::size_t> missed;
  for (std::size_t number = first; number < records.size(); ++number) {
    if (records[number].stacked()) missed.insert(number);
  }
  if (!missed.empty()) {
    const Size size{records[first].stored.info.width, records[first].stored.info.height};
    Sweep sweep(context, records, size, {.first = first});
    while (!sweep.done()) {
      const Sweep::Reduced reduced = sweep.Next();
      for (std::size_t k = 0; k < reduced.frames.size(); ++k) {
        const auto number = static_cast<std::size_t>(reduced.records[k] - records.data());
        if (missed.erase(number) == 0) continue;
        log_.Look(context.backend, comparison->subtraction, comparison->summary.bounds, reduced.frames[k],
                  records[number].result, number, generation);
      }
      co_yield {};
    }
  }
  for (const std::size_t number : missed) log_.GiveUp(number, generation);
  Tell(*alerts_);
  co_return absl::OkStatus();
}

void LiveSearch::Tell(Alerts alerts) {
  if (!settled_) {
    JudgeStackCandidates(alerts);
    for (Alert& alert : alerts.candidates) {
      if (IsOnlyInFrames(alert)) JudgeFrameCandidate(alert);
    }
  }
  alerts_ = std::make_shared<const Alerts>(std::move(alerts));
  lacks_frames_ = engine_.all_kept() &&
                  log_.FirstLacking(engine_.frames(), engine_.generation()) < engine_.frames().size();
}

// The candidates stay as they were, since nothing has refuted them.
void LiveSearch::TellOnly(std::vector<std::string> warnings) {
  const bool had_layers = std::exchange(last_, nullptr) != nullptr;
  looking_back_.reset(), lacks_frames_ = false;
  Alerts alerts = alerts_ ? *alerts_ : Alerts();
  if (!had_layers && alerts.warnings == warnings) return;
  alerts.warnings = std::move(warnings);
  alerts_ = std::make_shared<const Alerts>(std::move(alerts));
}

std::vector<Search::CurvePoint> LiveSearch::CurveOf(const Subject& subject) const {
  return log_.CurveOf(subject, engine_.frames());
}

std::optional<Search::Cutouts> LiveSearch::CutoutsOf(const Subject& subject) const {
  if (!last_) return std::nullopt;
  const DifferenceFlux* measured = nullptr;
  std::optional<LatestFrame> latest;
  for (const ForcedFlux& target : alerts_->targets) {
    if (subject == Subject(target.name) && !std::isnan(target.measured.flux)) measured = &target.measured;
  }
  for (const Alert& alert : alerts_->candidates) {
    if (subject == Subject(alert.id))
      measured = &alert.measured, latest = IsOnlyInFrames(alert) ? Latest() : std::nullopt;
  }
  if (!measured) return std::nullopt;
  const std::array pixel = {last_->PixelOf(measured->position)};
  const difference::Cutouts cut =
      latest ? CutOutOfFrame(engine_.backend(), last_->subtraction, latest->frame, latest->result,
                             Affine::Shift(-bounds().x, -bounds().y), pixel)
                   .front()
             : CutOutAt(engine_.backend(), last_->subtraction, pixel).front();
  const int side = cut.science.width;
  const auto corner = [&](double centre) { return static_cast<int>(std::floor(centre + 0.5)) - side / 2; };
  return Cutouts{{corner(measured->position.x), corner(measured->position.y), side, side},
                 cut.science,
                 cut.matched,
                 cut.difference};
}

Image<float> LiveSearch::Sample(std::string_view layer, Rect region, int bin) const {
  const difference::Subtraction& subtraction = last_->subtraction;
  const Plane<float>& plane = layer == layer_name::kScore      ? subtraction.score
                              : layer == layer_name::kTemplate ? subtraction.matched
                                                               : subtraction.difference;
  const Rect part{region.x - bounds().x, region.y - bounds().y, region.width, region.height};
  return Fetch(engine_.backend(),
               RunBin(engine_.backend(), {.values = plane, .scale = 1}, plane.size, part, bin));
}

}  // namespace nightjar
