#include "pipeline/imaging/sweep.h"

#include <algorithm>

#include "pipeline/base/status.h"
#include "pipeline/registration/headers.h"
#include "pipeline/sky/drift.h"
#include "pipeline/sky/few_positions.h"
#include "pipeline/stacking/expectation.h"
#include "pipeline/steps/colour.h"

namespace nightjar {
namespace {

void Fail(SweptFrame& record, const absl::Status& fault) {
  record.result = {.id = record.stored.id, .status = FrameStatus::kFailed, .reason = MessageOf(fault)};
}

}  // namespace

Sweep::Sweep(const ChainContext& context, std::span<SweptFrame> records, Size size, Options options)
    : context_(context), records_(records), size_(size), options_(std::move(options)), next_(options_.first) {
  // Once it is known which frames are sound, the others give no sky: they have no mask, and may be clouded.
  only_stacked_sky_ = std::count_if(records.begin(), records.end(), std::mem_fn(&SweptFrame::stacked)) > 1;
}

bool Sweep::IsSky(std::size_t index) const {
  const SweptFrame& record = records_[index];
  return record.usable() && (!only_stacked_sky_ || record.stacked());
}

std::size_t Sweep::EndOfBatch() const {
  return std::min({next_ + options_.batch_size, options_.end, records_.size()});
}

std::size_t Sweep::ReachOf(std::size_t end) const {
  const std::size_t window = UsesNeighbours(context_.recipe) ? context_.recipe.sky_frames : 0;
  return std::min(std::max(std::min(end, records_.size()) + window / 2, window + 1), records_.size());
}

void Sweep::ReadAheadFrom(std::size_t first) {
  const std::size_t end = std::min(first + ReadAhead::Depth(size_.area()), ReachOf(options_.end));
  for (std::size_t index = first; index < end; ++index) {
    if (records_[index].usable() && !loaded_.contains(index) && !uploading_.contains(index))
      read_ahead_.Start(records_[index].stored);
  }
}

// A GPU takes longer to get a frame than to calibrate it, so the pixels go while it has other work.
void Sweep::UploadBatch() {
  for (std::size_t index = next_; index < ReachOf(EndOfBatch()); ++index) {
    if (!records_[index].usable() || loaded_.contains(index)) continue;
    ReadAheadFrom(index + 1);
    const ReadAhead::Loaded& raw = uploading_[index] = read_ahead_.Take(records_[index].stored);
    if (raw.ok() && (*raw)->images.size() == 1 && (*raw)->images[0].planes == 1)
      context_.backend.Prefetch((*raw)->images[0].pixels);
  }
}

void Sweep::LoadBatch() {
  // A sweep that is made for one frame alone gets no further than its first call.
  const bool begins = next_ == options_.first,
             goes_on = !begins || options_.batch_size > 1 || options_.end != SIZE_MAX;
  if (begins && goes_on && UsesNeighbours(context_.recipe))
    ReadAheadFrom(next_ - std::min<std::size_t>(next_, context_.recipe.sky_frames / 2));
  for (std::size_t index = next_; index < ReachOf(EndOfBatch()); ++index) {
    if (goes_on) ReadAheadFrom(index + 1);
    Load(index, false);
  }
}

absl::StatusOr<Reduction> Sweep::Prepare(const RawFrame& raw, const SweptFrame& record) const {
  NIGHTJAR_ASSIGN_OR_RETURN(Reduction frame, CalibrateToFit(context_, raw, size_));
  if (record.alignment) frame.to_first = record.alignment->to_native;
  if (!options_.pass.place) frame.sharp_stars = record.sharp_stars;
  if (options_.model && record.alignment) {
    ExpectFromModel(context_.backend, *options_.model, *record.alignment, record.result.quality.fwhm,
                    options_.mask_objects, frame);
  }
  return frame;
}

std::shared_ptr<SkyFrame> Sweep::SkyOf(const Reduction& frame, const SweptFrame& record) const {
  Backend& backend = context_.backend;
  auto sky = std::make_shared<SkyFrame>(SkyFrame{frame.info, frame.calibrated});
  if (record.alignment) sky->position = frame.to_first(CentreOf(frame.info));
  if (!options_.mask_objects || !UsesNeighbours(context_.recipe)) return sky;
  sky->pixels = backend.New<float>(size_);
  backend.Run(RemoveObjects{frame.calibrated, frame.expected ? frame.expected : backend.Zeros<float>(size_),
                            sky->pixels});
  if (context_.sky.few_positions && frame.expected && record.level)
    sky->pixels = BridgeStars(backend, sky->pixels, frame.expected, record.level->noise);
  StartWatchingDrift(backend, *sky);
  return sky;
}

Sweep::Loaded* Sweep::Load(std::size_t index, bool settle) {
  SweptFrame& record = records_[index];
  if (!record.usable()) return nullptr;
  if (!loaded_.contains(index)) {
    const auto uploading = uploading_.extract(index);
    const ReadAhead::Loaded raw = uploading ? uploading.mapped() : read_ahead_.Take(record.stored);
    if (absl::IsResourceExhausted(raw.status())) throw std::bad_alloc();  // no fault of the frame's
    absl::StatusOr<Reduction> frame = raw.ok() ? Prepare(**raw, record) : raw.status();
    if (!frame.ok()) {
      Fail(record, frame.status());
      return nullptr;
    }
    const StepScope step(context_.backend, Step::kSky);
    Loaded loaded{.sky = SkyOf(*frame, record)};
    if (!record.level) loaded.level = StartMeasuringLevel(context_.backend, *frame);
    if (index > next_ && size_.area() > options_.most_pixels_to_wait) {
      loaded.raw = *raw;
    } else if (index >= next_) {
      loaded.frame = *std::move(frame);
    }
    loaded_.emplace(index, std::move(loaded));
  }
  Loaded& loaded = loaded_.at(index);
  if (settle) {
    if (!record.level) record.survey = loaded.level->Get(), record.level = LevelOf(record.survey);
    loaded.sky->level = *record.level;
  }
  return &loaded;
}

std::size_t Sweep::ChooseNeighbours(std::size_t index, Reduction& frame) {
  const std::size_t wanted = NeighboursWanted(context_.recipe);
  SkyFrame& own = *loaded_.at(index).sky;
  std::vector<std::shared_ptr<SkyFrame>> chosen;
  std::size_t lowest = index;
  // Outwards in time, but not so far that frames at one position would fill the device.
  for (std::size_t step = 1; step <= 4 * wanted && chosen.size() < wanted; ++step) {
    const std::size_t distance = (step + 1) / 2, other = step % 2 == 1 ? index - distance : index + distance;
    if (other >= records_.size() || !IsSky(other)) continue;
    const Loaded* loaded = Load(other, true);
    if (!loaded || std::isnan(loaded->sky->level.mean)) continue;
    lowest = std::min(lowest, other);
    if (AreDithered(context_.backend, own, *loaded->sky)) chosen.push_back(loaded->sky);
  }
  TakeNeighbours(context_.backend, frame, own, std::move(chosen));
  records_[index].neighbours.clear();
  for (const auto& [other, loaded] : loaded_) {
    if (std::find(frame.neighbours.begin(), frame.neighbours.end(), loaded.sky) != frame.neighbours.end())
      records_[index].neighbours.push_back(other);
  }
  return lowest;
}

void Sweep::Replay(std::vector<Reduced> batches) {
  std::ranges::reverse(batches);
  if (!batches.empty()) replay_ = std::move(batches);
}

Sweep::Reduced Sweep::NextReplayed() {
  Reduced reduced = std::move(replay_->back());
  replay_->pop_back();
  if (options_.pass.drizzle) CombineFrames(context_, options_.pass, reduced.frames, reduced.records);
  return reduced;
}

Sweep::Reduced Sweep::Next() {
  if (replay_) return NextReplayed();
  const Recipe& recipe = context_.recipe;
  const std::size_t end = EndOfBatch();
  LoadBatch();
  Reduced reduced;
  for (std::size_t index = next_; index < end; ++index) {
    Loaded* loaded = Load(index, true);
    if (!loaded) continue;
    if (!loaded->frame) {
      absl::StatusOr<Reduction> frame = Prepare(*std::exchange(loaded->raw, nullptr), records_[index]);
      if (!frame.ok()) {
        Fail(records_[index], frame.status());
        continue;
      }
      loaded->frame = *std::move(frame);
    }
    reduced.frames.emplace_back(*std::exchange(loaded->frame, std::nullopt)).level = loaded->sky->level;
    reduced.frames.back().survey = records_[index].survey;
    reduced.records.push_back(&records_[index]);
  }
  next_ = end;

  std::size_t keep_from = end;
  const auto unload = [&] {
    loaded_.erase(loaded_.begin(), done() ? loaded_.end() : loaded_.lower_bound(keep_from));
  };
  Pass pass = options_.pass;
  if (!pass.persistence) pass.persistence = &persistence_;
  if (options_.batch_size > 1 && !done()) UploadBatch(), pass.meanwhile = [this] { LoadBatch(); };
  pass.choose_sky = [&](Reduction& frame, SweptFrame& record) {
    if (UsesNeighbours(recipe) && !off_source_.Serve(context_, frame)) {
      keep_from = ChooseNeighbours(&record - records_.data(), frame);
      if (frame.mask_objects)
        frame.follow_drift = *options_.sky_drifts = *options_.sky_drifts || ShowsDrift(frame);
    }
    if (&record == reduced.records.back()) unload();  // before the next steps need the memory
  };
  if (options_.find_stars && !pass.place) pass.place = [](Reduction&, SweptFrame&) {};
  RunChain(context_, pass, reduced.frames, reduced.records);
  unload();
  return reduced;
}

}  // namespace nightjar
