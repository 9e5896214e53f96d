// Finishing's last pass, which rejects outliers and drizzles, and its repetition for one frame.
#include <algorithm>

#include "pipeline/imaging/finisher.h"
#include "pipeline/stacking/product_header.h"

namespace nightjar {

double Finisher::UnditheredWith(const SweptFrame& record) const {
  const Registration& own = record.result.registration;
  double count = 0;
  for (const SweptFrame& other : records_) {
    if (other.stacked()) count += PixelOverlap(own, other.result.registration);
  }
  return count;
}

bool Finisher::ExpectOthers(RejectionTallies& tallies, Reduction& frame, const SweptFrame& record) {
  if (!frame.parts()[0].expected || stacked_ < 2) return false;
  if (record.stacked()) tallies.Admit(context_.backend, *model_, *record.alignment, frame);
  return true;
}

Product Finisher::ProductOf(const Reduction& frame, const SweptFrame& record) const {
  return WithSolution(context_, record,
                      DownloadFrame(context_.backend, context_.recipe, frame, record.result));
}

CoroutineJob Finisher::Combine() {
  last_pass_ = {.swept = kept_.empty(),
                .first_drifting = sky_drifts_ ? 0 : SIZE_MAX,
                .contested = context_.backend.Zeros<int>({static_cast<int>(records_.size()), 1})};
  std::vector<DrizzleInput> inputs;
  absl::Status delivered;
  const std::vector<double> shared_sky = SharedSkyNoise(records_);
  Sweep::Options options = SweepOptions();
  RejectionTallies tallies;
  options.pass.expect = [&](Reduction& frame, SweptFrame& record) {
    const bool compared = ExpectOthers(tallies, frame, record);
    for (Reduction& part : frame.parts())
      part.quota.contested = last_pass_.contested.data() + (&record - records_.data());
    return compared;
  };
  options.pass.drizzle = [&](Reduction& frame, SweptFrame& record) {
    const std::size_t index = &record - records_.data();
    if (frame.follow_drift) last_pass_.first_drifting = std::min(last_pass_.first_drifting, index);
    if (record.stacked()) {
      Alignment alignment = *record.alignment;
      alignment.scale *= gridding_.area;
      inputs.push_back(
          stack_.Count(frame, alignment, frame.has_running_sky ? 1 : UnditheredWith(record), record.result));
      inputs.back().shared_variance += shared_sky[index] * frame.noise * frame.noise;
    }
    if (options_.on_reduced_frame && delivered.ok() && !std::ranges::binary_search(handed_on_, index))
      delivered = options_.on_reduced_frame(record.result, ProductOf(frame, record));
  };
  Sweep sweep(context_, records_, size_, options);
  sweep.Replay(std::exchange(kept_, {}));
  while (!sweep.done()) {
    const Sweep::Reduced reduced = sweep.Next();
    if (!delivered.ok()) co_return delivered;
    // Frames that are on the device anyway go in together, which reads and writes the stack once.
    if (last_pass_.swept || options_.in_background) stack_.Drizzle(std::exchange(inputs, {}));
    co_yield {};
  }
  stack_.Drizzle(inputs);
  co_return absl::OkStatus();
}

// From the few frames whose saturated pixels have not faded by then. Nothing where times do not tell which.
std::optional<Persistence> Finisher::PersistenceBefore(std::size_t index) const {
  const double lasts = context_.recipe.persistence_time;
  if (lasts <= 0) return Persistence();
  std::vector<const SweptFrame*> earlier;
  for (const SweptFrame& record : std::span(records_).first(index + 1)) {
    if (!record.usable()) continue;
    // A night's first frame decides whether persistence is kept by colour.
    const FrameInfo &info = record.stored.info, &own = records_[index].stored.info;
    if (!info.start || IsColour(info) != IsColour(own) || info.rgb != own.rgb) return std::nullopt;
    earlier.push_back(&record);
  }
  Persistence persistence(*earlier.front()->stored.info.start);
  const absl::Time start = *earlier.back()->stored.info.start;
  earlier.pop_back();
  std::erase_if(earlier, [&](const SweptFrame* record) {
    const FrameInfo& info = record->stored.info;
    // An unknown exposure counts as a second, and another is for rounding.
    return absl::ToDoubleSeconds(start - *info.start) > info.exposure.value_or(0) + lasts + 2;
  });
  ReadAhead read_ahead;
  for (std::size_t k = 0, asked = 0; k < earlier.size(); ++k) {
    while (asked < std::min(k + ReadAhead::Depth(size_.area()), earlier.size()))
      read_ahead.Start(earlier[asked++]->stored);
    const ReadAhead::Loaded raw = read_ahead.Take(earlier[k]->stored);
    absl::StatusOr<Reduction> frame = raw.ok() ? CalibrateToFit(context_, **raw, size_) : raw.status();
    if (!frame.ok()) return std::nullopt;
    frame->level = *earlier[k]->level;
    persistence.Apply(context_, *frame);
  }
  return persistence;
}

CoroutineJob Finisher::ReduceAgain(std::size_t index, ReducedFrameSink sink) {
  if (!records_[index].usable()) co_return absl::OkStatus();
  // A frame whose outliers met those of earlier ones needs them all before it.
  const bool contested = context_.backend.Download(last_pass_.contested).Get().pixels()[index] != 0;
  std::optional<Persistence> persistence = contested ? std::nullopt : PersistenceBefore(index);
  Sweep::Options options = SweepOptions();
  options.first = persistence ? index : 0, options.end = index + 1;
  bool sky_drifts = options.first >= last_pass_.first_drifting;
  options.sky_drifts = &sky_drifts;
  options.pass.persistence = persistence ? &*persistence : nullptr;

  std::vector<SweptFrame> records = records_;  // which a sweep writes
  RejectionTallies tallies;
  absl::Status delivered;
  options.pass.expect = [&](Reduction& frame, SweptFrame& record) {
    return ExpectOthers(tallies, frame, record);
  };
  options.pass.drizzle = [&](Reduction& frame, SweptFrame& record) {
    if (&record == &records[index]) delivered = sink(record.result, ProductOf(frame, record));
  };
  for (Sweep sweep(context_, records, size_, options); !sweep.done();) {
    sweep.Next();
    co_yield {};
  }
  co_return delivered;
}

}  // namespace nightjar
