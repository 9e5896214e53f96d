#include "pipeline/imaging/finisher.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "pipeline/calibration/flat_fitting.h"
#include "pipeline/calibration/illumination.h"
#include "pipeline/frame/failed_load.h"
#include "pipeline/geometry/measures.h"
#include "pipeline/imaging/source_list.h"
#include "pipeline/stacking/expectation.h"
#include "pipeline/statistics/fitting.h"

namespace nightjar {
namespace {

constexpr std::size_t kBytesPerPixel = 2 * sizeof(float) + sizeof(Flags);

// Of its own size, that a reduced frame holds: a colour frame has its channels and their grey image.
std::size_t ImagesIn(const FrameInfo& info) {
  return info.rgb ? kColours + 1 : IsColour(info) ? 2 : 1;
}

// The commonest, so that one odd frame fails alone even when it is the first.
Size CommonSize(const std::vector<SweptFrame>& records) {
  std::map<std::pair<int, int>, int> counts;
  Size common;
  int most = 0;
  for (const SweptFrame& record : records) {
    const FrameInfo& info = record.stored.info;
    if (const int count = ++counts[{info.width, info.height}]; count > most)
      most = count, common = {info.width, info.height};
  }
  return common;
}

}  // namespace

Finisher::Finisher(ChainContext context, std::vector<SweptFrame> records, Options options)
    : context_(std::move(context)),
      records_(std::move(records)),
      options_(std::move(options)),
      registrar_(context_.backend, context_.recipe),
      stack_(context_.backend, context_.recipe) {
  std::sort(records_.begin(), records_.end(),
            [](const SweptFrame& a, const SweptFrame& b) { return IsEarlier(a.stored, b.stored); });
  size_ = CommonSize(records_);
  for (SweptFrame& record : records_)
    OnFailedLoad(record.stored, [failed = read_failed_] { *failed = true; });
}

bool Finisher::has_missed_frames() const {
  return *read_failed_ || context_.masters.failed_reads() != failed_reads_before_;
}

Sweep::Options Finisher::SweepOptions() {
  constexpr std::size_t kPixelsInBatch = 24 << 20;
  const int fitting =
      static_cast<int>(std::max<std::size_t>(kPixelsInBatch / std::max<std::size_t>(size_.area(), 1), 1));
  const Recipe& recipe = context_.recipe;
  return {.batch_size = options_.in_background ? 1 : std::min(context_.backend.frames_in_flight(), fitting),
          .model = model_ ? &*model_ : nullptr,
          .mask_objects = model_ && recipe.sky_passes == 2,
          .sky_drifts = &sky_drifts_};
}

void Finisher::MakeNightSkyFlat() {
  constexpr std::size_t kMostFrames = 48;
  std::vector<StoredFrame> frames;
  for (std::size_t k = 0; k < records_.size(); k += 1 + records_.size() / kMostFrames) {
    const FrameInfo& info = records_[k].stored.info;
    if (records_[k].usable() && Size{info.width, info.height} == size_) frames.push_back(records_[k].stored);
  }
  if (frames.size() >= 5) {
    context_.own_flat = context_.masters.NightSkyFlat(frames, context_.recipe);
  } else {
    stack_.Warn("a flat from the night sky needs five frames or more: none is made");
  }
}

void Finisher::FitFlatsToSky() {
  std::vector<StoredFrame> frames;
  for (const SweptFrame& record : records_) {
    const FrameInfo& info = record.stored.info;
    if (record.usable() && Size{info.width, info.height} == size_) frames.push_back(record.stored);
  }
  context_.fitted_flats = FitFlats(context_.masters, frames, context_.recipe);
  // A flat from the night sky has the sky's illumination already.
  if (!context_.recipe.illumination || context_.own_flat) return;
  std::vector<std::string> warnings;
  context_.fitted_flats =
      CorrectIllumination(context_.masters, frames, context_.recipe, context_.fitted_flats, warnings);
  for (const std::string& warning : warnings) stack_.Warn(warning);
}

CoroutineJob Finisher::Register() {
  // The same in the background, since a frame that is reduced again may get other neighbours.
  constexpr std::size_t kMostKeptBytes = 1'000'000'000;
  bool keep = records_.size() * size_.area() * kBytesPerPixel <= kMostKeptBytes;
  std::vector<Subject> subjects(records_.size());
  std::vector<Placement> placements(records_.size(), {.failure = "not reduced"});
  FrameZeroPoints zero_points;
  Sweep::Options options = SweepOptions();
  options.pass.inspect = [&](Reduction& frame, SweptFrame& record) {
    survey_.Inspect(context_, records_, frame, record);
  };
  options.pass.foresee = [&](Reduction& frame, SweptFrame&) {
    registrar_.Foresee(frame.starlight(), frame.noise);
  };
  options.pass.place = [&](Reduction& frame, SweptFrame& record) {
    const std::size_t index = &record - records_.data();
    sky_review_.Note(context_.recipe, frame, index);
    subjects[index] = {frame.info, std::move(frame.catalogue), frame.starlight(), frame.noise};
    placements[index] =
        registrar_.Place(subjects[index], JudgeQuality(context_.recipe, record.result.quality).empty());
    subjects[index].image = {};
    LocateFrame(context_, locator_, astrometry::Locator::Method::kFit, frame.info, subjects[index].catalogue,
                placements[index], record);
    zero_points.Measure(context_, frame, subjects[index].catalogue, record);
  };
  Sweep sweep(context_, records_, size_, options);
  while (!sweep.done()) {
    Sweep::Reduced reduced = sweep.Next();
    for (const Reduction& frame : reduced.frames)
      keep = keep && records_.size() * size_.area() * kBytesPerPixel * ImagesIn(frame.info) <= kMostKeptBytes;
    if (keep) kept_.push_back(std::move(reduced));
    if (!keep) kept_.clear();
    co_yield {};
  }
  AlignFrames(subjects, placements);
  if (options_.grid && stacked_ > 0) MoveToGrid(subjects);
  survey_.InspectIfMissed(context_, records_, size_);
  survey_.TakeStars(records_, subjects, stack_.layout().bounds());
  for (CoroutineJob job = survey_.FindLineRepair(context_, records_, size_); job.Resume();) co_yield {};
  if (context_.line_repair) kept_.clear();
  co_return absl::OkStatus();
}

CoroutineJob Finisher::PlaceFrames() {
  const Recipe& recipe = context_.recipe;
  if (recipe.flat_source == FlatSource::kNightSky) MakeNightSkyFlat();
  FitFlatsToSky();
  for (CoroutineJob fit = FitOptics(context_, locator_, records_, size_); fit.Resume();) co_yield {};
  for (CoroutineJob pass = Register(); pass.Resume();) co_yield {};
  co_return absl::OkStatus();
}

CoroutineJob Finisher::Locate(std::optional<Grid>& found) {
  for (CoroutineJob pass = PlaceFrames(); pass.Resume();) co_yield {};
  found = OwnGrid(context_.recipe, size_, records_, stack_.layout());
  co_return absl::OkStatus();
}

CoroutineJob Finisher::Run() {
  for (CoroutineJob pass = PlaceFrames(); pass.Resume();) co_yield {};
  for (CoroutineJob review = sky_review_.Run(context_, records_, size_, stack_.layout().on_grid());
       review.Resume();)
    co_yield {};
  for (const std::string& warning : sky_review_.warnings()) stack_.Warn(warning);
  if (sky_review_.outdates_first_pass()) kept_.clear();

  if (stacked_ > 0 && NeedsDeepModel(context_.recipe)) {
    for (CoroutineJob models = MakeModels(); models.Resume();) co_yield {};
  }

  CoroutineJob pass = Combine();
  while (pass.Resume()) co_yield {};
  co_return pass.status();
}

}  // namespace nightjar
