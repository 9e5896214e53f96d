#include "pipeline/imaging/finisher.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "pipeline/calibration/flat_fitting.h"
#include "pipeline/calibration/illumination.h"
#include "pipeline/geometry/measures.h"
#include "pipeline/imaging/source_list.h"
#include "pipeline/stacking/expectation.h"
#include "pipeline/stacking/product_header.h"
#include "pipeline/statistics/fitting.h"

namespace nightjar {
namespace {

constexpr int kMostModels = 8;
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
  const std::size_t budget = options_.in_background ? 400'000'000 : 1'000'000'000;
  bool keep = records_.size() * size_.area() * kBytesPerPixel <= budget;
  std::vector<Subject> subjects(records_.size());
  std::vector<Placement> placements(records_.size(), {.failure = "not reduced"});
  census::StandardStars standards;
  Sweep::Options options = SweepOptions();
  options.pass.inspect = [&](Reduction& frame, SweptFrame& record) {
    survey_.Inspect(context_, records_, frame, record);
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
    MeasureFrameZeroPoint(context_, standards, frame.info, subjects[index].catalogue, record);
  };
  Sweep sweep(context_, records_, size_, options);
  while (!sweep.done()) {
    Sweep::Reduced reduced = sweep.Next();
    for (const Reduction& frame : reduced.frames)
      keep = keep && records_.size() * size_.area() * kBytesPerPixel * ImagesIn(frame.info) <= budget;
    if (keep) kept_.push_back(std::move(reduced));
    if (!keep) kept_.clear();
    co_yield {};
  }
  AlignFrames(subjects, placements);
  if (options_.grid && stacked_ > 0) MoveToGrid();
  survey_.TakeStars(records_, subjects, stack_.layout().bounds());
  for (CoroutineJob job = survey_.FindLineRepair(context_, records_, size_); job.Resume();) co_yield {};
  if (context_.line_repair) kept_.clear();
  co_return absl::OkStatus();
}

CoroutineJob Finisher::MakeModel() {
  ModelMaker maker(context_.backend, stack_.layout().native_bounds(), stacked_);
  std::vector<double> widths;
  Sweep sweep(context_, records_, size_, SweepOptions());
  std::vector<Sweep::Reduced> kept = std::exchange(kept_, {});
  for (std::size_t batch = 0; kept.empty() ? !sweep.done() : batch < kept.size(); ++batch) {
    const Sweep::Reduced reduced = kept.empty() ? sweep.Next() : std::move(kept[batch]);
    for (std::size_t k = 0; k < reduced.frames.size(); ++k) {
      const Reduction& frame = reduced.frames[k];
      const SweptFrame& record = *reduced.records[k];
      if (!record.stacked()) continue;
      maker.Add(frame, *record.alignment);
      widths.push_back(record.result.quality.fwhm);
    }
    co_yield {};
  }
  model_ = maker.Finish(context_.recipe, Median(widths));
  co_return absl::OkStatus();
}

double Finisher::TypicalDither() const {
  std::vector<double> shifts;
  for (const SweptFrame& record : records_) {
    const Point shift = record.result.registration.shift;
    if (record.stacked()) shifts.push_back(std::hypot(shift.x, shift.y));
  }
  return Median(shifts);
}

// An object wider than the dither, or than a cell of the mesh, went partly into the first sky, so the first
// model has too little of it. Each further one recovers about half of what is missing.
bool Finisher::NeedsAnotherModel(int models, double flux_before) const {
  const Recipe& recipe = context_.recipe;
  if (recipe.sky_passes != 2 || recipe.sky_method == SkyMethod::kOff || models == kMostModels) return false;
  if (context_.sky.wide_object.value_or(false)) return false;  // its sky does not depend on the mask
  // A star that fell on another's negative image, or under a patch's fine mesh, is short of light in the
  // first model.
  if ((context_.sky.few_positions || !context_.sky.patches.empty()) && models < 2) return true;
  // So few offsets cannot tell a changing sky from wide light, and each model would add more of it.
  if (context_.sky.few_positions && sky_review_.patches_remain()) return false;
  const double dither = UsesNeighbours(recipe) ? TypicalDither() : INFINITY;
  // So small a dither can hide an object from the coarse map altogether.
  if (dither > 5 && dither < 32 && models < 3) return true;
  const LargestObject& largest = model_->largest;
  const double least_radius = UsesNeighbours(recipe) ? std::min(recipe.sky_mesh / 3.0, std::max(dither, 24.0))
                                                     : 0.65 * recipe.sky_mesh;
  return largest.radius >= least_radius && std::abs(largest.flux - flux_before) > 0.01 * flux_before;
}

// Where an object overlaps itself at every position, no frame shows the sky behind it.
void Finisher::WarnOfSelfSubtraction() {
  constexpr double kLeastRadius = 24;  // pixels; a bright star or a blend can be as wide
  if (context_.recipe.sky_method != SkyMethod::kRunning || sky_review_.off_source()) return;
  double widest = 0;
  for (const SweptFrame& record : records_) {
    for (const std::size_t k : record.neighbours) {
      if (record.stacked() && records_[k].stacked())
        widest = std::max(widest,
                          Distance(record.result.registration.shift, records_[k].result.registration.shift));
    }
  }
  const double radius = model_->largest.radius;
  if (widest == 0 || radius < kLeastRadius || 2 * radius < widest) return;
  stack_.Warn(
      fmt::format("an object {:.0f} px across is wider than the dither of {:.0f} px, so the running sky "
                  "takes some of its light: dither more widely, or take off-source frames",
                  2 * radius, widest));
}

double Finisher::UnditheredWith(const SweptFrame& record) const {
  const Registration& own = record.result.registration;
  double count = 0;
  for (const SweptFrame& other : records_) {
    if (other.stacked()) count += PixelOverlap(own, other.result.registration);
  }
  return count;
}

CoroutineJob Finisher::Combine() {
  std::vector<DrizzleInput> inputs;
  absl::Status delivered;
  const std::vector<double> shared_sky = SharedSkyNoise(records_);
  Sweep::Options options = SweepOptions();
  RejectionTallies tally;
  options.pass.expect = [&](Reduction& frame, SweptFrame& record) {
    if (!frame.parts()[0].expected || stacked_ < 2) return false;
    if (record.stacked()) tally.Admit(context_.backend, *model_, *record.alignment, frame);
    return true;
  };
  options.pass.drizzle = [&](Reduction& frame, SweptFrame& record) {
    FrameResult& result = record.result;
    if (record.stacked()) {
      Alignment alignment = *record.alignment;
      alignment.scale *= gridding_.area;
      inputs.push_back(
          stack_.Count(frame, alignment, frame.has_running_sky ? 1 : UnditheredWith(record), result));
      inputs.back().shared_variance += shared_sky[&record - records_.data()] * frame.noise * frame.noise;
    }
    const bool handed_on =
        std::ranges::binary_search(handed_on_, static_cast<std::size_t>(&record - records_.data()));
    if (options_.on_reduced_frame && delivered.ok() && !handed_on)
      delivered = options_.on_reduced_frame(
          result,
          WithSolution(context_, record, DownloadFrame(context_.backend, context_.recipe, frame, result)));
  };
  Sweep sweep(context_, records_, size_, options);
  for (std::size_t batch = 0; kept_.empty() ? !sweep.done() : batch < kept_.size(); ++batch) {
    Sweep::Reduced reduced = kept_.empty() ? sweep.Next() : std::move(kept_[batch]);
    if (!kept_.empty()) CombineFrames(context_, options.pass, reduced.frames, reduced.records);
    if (!delivered.ok()) co_return delivered;
    // Frames that are on the device anyway go in together, which reads and writes the stack once.
    if (kept_.empty() || options_.in_background) stack_.Drizzle(std::exchange(inputs, {}));
    co_yield {};
  }
  stack_.Drizzle(inputs);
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
  const Recipe& recipe = context_.recipe;
  for (CoroutineJob pass = PlaceFrames(); pass.Resume();) co_yield {};
  for (CoroutineJob review = sky_review_.Run(context_, records_, size_); review.Resume();) co_yield {};
  for (const std::string& warning : sky_review_.warnings()) stack_.Warn(warning);
  if (sky_review_.outdates_first_pass()) kept_.clear();

  if (stacked_ > 0 && (recipe.reject_outliers || recipe.sky_passes == 2)) {
    for (int models = 1;; ++models) {
      const double before = model_ ? model_->largest.flux : 0;
      for (CoroutineJob pass = MakeModel(); pass.Resume();) co_yield {};
      if (!NeedsAnotherModel(models, before)) break;
    }
    WarnOfSelfSubtraction();
  }

  CoroutineJob pass = Combine();
  while (pass.Resume()) co_yield {};
  model_.reset();
  co_return pass.status();
}

}  // namespace nightjar
