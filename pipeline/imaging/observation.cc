#include "pipeline/imaging/observation.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "pipeline/base/status.h"
#include "pipeline/imaging/finisher.h"
#include "pipeline/imaging/live_stack.h"
#include "pipeline/imaging/views.h"
#include "pipeline/stacking/product_header.h"

namespace nightjar {
namespace {

bool IsStackLayer(Layer layer) {
  return layer <= Layer::kStackFlags;
}

FrameResult Unreduced(const std::string& id, bool excluded) {
  if (!excluded) return {.id = id};
  return {.id = id, .status = FrameStatus::kRejected, .reason = "excluded by the user", .excluded = true};
}

}  // namespace

class Observation::State {
 public:
  State(Device& device, CalibrationLibrary& library, Recipe given)
      : recipe(std::move(given)), context{device.backend(), library.masters(), recipe} {
    live.emplace(context);
  }

  void Append(StoredFrame frame, FrameResult result) {
    all_kept = all_kept && frame.load != nullptr;
    index_of[frame.id] = stored.size();
    results.push_back(std::move(result));
    stored.push_back(std::move(frame));
  }

  FrameResult Add(StoredFrame frame, const RawFrame& raw) {
    Backend& backend = context.backend;
    NoteMasters(frame.info);
    backend.StartTiming();
    LiveStack::Outcome outcome = live->Add(raw);
    FrameResult& result = outcome.result;
    result.seconds = backend.StopTiming();
    result.id = frame.id;
    if (outcome.frame) latest = std::move(outcome.frame), latest_index = stored.size();
    if (outcome.restarted) ForgetPlaces();
    // Provisional frames are redone when they first have a sky, and again when they have the whole of it.
    const bool sky_improved = stored.size() == kLeastNeighbours ||
                              (!results.empty() && results.back().provisional && !result.provisional);
    const bool was_clouded = result.quality.transparency > 1.1;
    const bool flat_possible = recipe.flat_source == FlatSource::kNightSky && stored.size() == 4;
    if (outcome.restarted || was_clouded || flat_possible || (UsesNeighbours(recipe) && sky_improved))
      ++faults;
    if (result.status == FrameStatus::kStacked) ++revision;
    Append(std::move(frame), result);
    return result;
  }

  void ForgetPlaces() {
    for (FrameResult& result : results) {
      if (result.status != FrameStatus::kStacked) continue;
      result.status = FrameStatus::kRejected, result.registration = {}, result.weight = 0;
      result.reason = "cannot be registered: it does not match the later frames";
    }
    ++generation;
  }

  // A master that arrives late, or gains frames, outdates the frames that were reduced without it.
  void NoteMasters(const FrameInfo& info) {
    if (masters_revision == context.masters.revision() && calibrated_like) return;
    if (!calibrated_like) calibrated_like = info;
    std::string now = context.masters.Signature(*calibrated_like, recipe);
    if (!stored.empty() && now != masters_signature) ++faults;
    masters_revision = context.masters.revision(), masters_signature = std::move(now);
  }

  Refinement Need() {
    if (stored.empty() || !all_kept) return Refinement::kNone;
    NoteMasters(stored.front().info);
    if (faults != faults_mended) return Refinement::kDue;
    // Each refinement costs as much as all the frames, so their number must grow by a share between two.
    const bool grown = stored.size() > refined + refined / 16;
    return refining || grown ? Refinement::kUseful : Refinement::kNone;
  }

  std::vector<SweptFrame> Records() const {
    std::vector<SweptFrame> records;
    for (std::size_t k = 0; k < stored.size(); ++k)
      records.push_back({stored[k], Unreduced(stored[k].id, results[k].excluded)});
    return records;
  }

  std::optional<Affine> KnownPlace(const std::string& id) const {
    const FrameResult& result = results[index_of.at(id)];
    return result.status == FrameStatus::kStacked ? std::optional(result.registration.to_stack)
                                                  : std::nullopt;
  }

  CoroutineJob Rebuild() {
    const std::uint64_t mending = faults;
    const std::size_t count = stored.size();
    Finisher::Options options{.in_background = true};
    options.known_place = [this](const std::string& id) { return KnownPlace(id); };
    Finisher finisher({context.backend, context.masters, recipe}, Records(), options);
    for (CoroutineJob job = finisher.Run(); job.Resume();) co_yield {};

    LiveStack next(finisher.context(), std::move(finisher.registrar()), std::move(finisher.stack()),
                   finisher.consistency());
    std::vector<FrameResult> updated(count);
    for (SweptFrame& record : finisher.records())
      updated[index_of.at(record.stored.id)] = std::move(record.result);
    // The frames that came meanwhile go in the live way, after those that give them their sky.
    std::optional<Reduction> last;
    std::size_t last_index = 0;
    const std::size_t first = count - std::min(count, next.memory() + (latest ? 0 : 1));
    for (std::size_t k = first; k < stored.size(); ++k) {
      if (k >= count) updated.push_back(Unreduced(stored[k].id, results[k].excluded));
      if (updated[k].excluded || updated[k].status == FrameStatus::kFailed) continue;
      if (!stored[k].load) co_return absl::OkStatus();
      if (const auto raw = stored[k].load(); !raw.ok()) {
        if (k >= count) updated[k].status = FrameStatus::kFailed, updated[k].reason = MessageOf(raw.status());
      } else if (k >= count) {
        LiveStack::Outcome outcome = next.Add(**raw);
        if (outcome.restarted) ++faults;
        updated[k] = std::move(outcome.result), updated[k].id = stored[k].id;
        if (outcome.frame) last = std::move(outcome.frame), last_index = k;
      } else if (std::optional<Reduction> frame =
                     next.Remember(**raw, updated[k].quality, !latest && k + 1 == count)) {
        last = std::move(frame), last_index = k;
      }
      co_yield {};
    }
    for (std::size_t k = 0; k < updated.size(); ++k) updated[k].seconds = results[k].seconds;
    if (last) latest = std::move(last), latest_index = last_index;
    results = std::move(updated);
    live.emplace(std::move(next));
    refined = count, faults_mended = mending;
    ++revision, ++generation;
    co_return absl::OkStatus();
  }

  Product DownloadLive() const {
    std::vector<std::string> names;
    for (const StoredFrame& frame : stored) names.push_back(frame.info.name);
    return live->stack().Download(results, names);
  }

  CoroutineJob Finish(FinishOptions given) {
    FinishedStack finished;
    if (all_kept) {
      Finisher::Options options;
      options.on_reduced_frame = given.on_reduced_frame;
      Finisher finisher({context.backend, context.masters, recipe}, Records(), options);
      CoroutineJob job = finisher.Run();
      while (job.Resume()) co_yield {};
      if (!job.status().ok()) co_return job.status();
      std::vector<std::string> names;
      for (SweptFrame& record : finisher.records()) {
        record.result.seconds = results[index_of.at(record.stored.id)].seconds;
        names.push_back(record.stored.info.name), finished.frames.push_back(std::move(record.result));
      }
      finished.summary = finisher.stack().Summary();
      if (finished.summary.frames > 0) finished.product = finisher.stack().Download(finished.frames, names);
    } else {
      const std::string warning = "this is the live stack, not a finished one: the raw frames were not kept";
      finished.summary = live->stack().Summary(), finished.frames = results;
      finished.summary.warnings.push_back(warning);
      if (finished.summary.frames > 0) finished.product = DownloadLive();
      finished.product.history.insert(finished.product.history.begin(), "warning: " + warning);
    }
    if (given.on_stack) given.on_stack(std::move(finished));
    co_return absl::OkStatus();
  }

  void Show(const FrameVisitor& visitor, const FrameResult& result, const Reduction& frame) const {
    if (result.status != FrameStatus::kStacked) return;
    visitor(result, [&](Rect region) {
      return CutOut(context.backend, recipe, frame, result.registration.to_stack, region);
    });
  }

  CoroutineJob Visit(std::size_t first, FrameVisitor visitor) {
    if (first >= stored.size()) co_return absl::OkStatus();
    if (latest && (!all_kept || (first == latest_index && first + 1 == stored.size()))) {
      if (latest_index >= first) Show(visitor, results[latest_index], *latest);
    } else if (all_kept) {
      std::vector<SweptFrame> records;
      for (std::size_t k = 0; k < stored.size(); ++k) records.push_back({stored[k], results[k]});
      const ChainContext current = live->context();
      const FrameInfo& shape = stored[latest ? latest_index : 0].info;
      Sweep sweep(current, records, {shape.width, shape.height}, {.first = first});
      while (!sweep.done()) {
        const Sweep::Reduced reduced = sweep.Next();
        if (!reduced.frames.empty()) Show(visitor, reduced.records[0]->result, reduced.frames[0]);
        co_yield {};
      }
    }
    co_return absl::OkStatus();
  }

  const Recipe recipe;
  const ChainContext context;
  std::optional<LiveStack> live;  // always set; optional only so that it can be replaced
  std::optional<Reduction> latest;
  std::size_t latest_index = 0;

  std::vector<StoredFrame> stored;  // in order of arrival, as are the results
  std::vector<FrameResult> results;
  absl::flat_hash_map<std::string, std::size_t> index_of;
  bool all_kept = true;

  std::uint64_t revision = 0, generation = 0;
  std::uint64_t faults = 0, faults_mended = 0;  // things that made the live stack wrong
  std::size_t refined = 0;                      // frames in the last refinement
  std::optional<CoroutineJob> refining;

  std::optional<FrameInfo> calibrated_like;
  std::uint64_t masters_revision = 0;
  std::string masters_signature;
};

Observation::Observation(Device& device, CalibrationLibrary& library, Recipe recipe)
    : state_(std::make_unique<State>(device, library, std::move(recipe))) {}

Observation::~Observation() = default;

absl::StatusOr<FrameResult> Observation::Add(StoredFrame frame, std::shared_ptr<const RawFrame> raw) {
  if (state_->index_of.contains(frame.id))
    return absl::AlreadyExistsError(fmt::format("there already is a frame with the id '{}'", frame.id));
  absl::StatusOr<FrameResult> result = CatchingDeviceErrors(
      [&]() -> absl::StatusOr<FrameResult> { return state_->Add(std::move(frame), *raw); });
  if (!result.ok()) ++state_->faults;  // it may be half in
  return result;
}

void Observation::Enlist(StoredFrame frame) {
  if (state_->index_of.contains(frame.id)) return;
  FrameResult result = Unreduced(frame.id, false);
  if (!frame.load)
    result.status = FrameStatus::kFailed, result.reason = "it was neither reduced on arrival nor kept";
  state_->Append(std::move(frame), std::move(result));
  ++state_->faults;
}

absl::Status Observation::Exclude(const std::string& id, bool excluded) {
  const auto found = state_->index_of.find(id);
  if (found == state_->index_of.end())
    return absl::NotFoundError(fmt::format("there is no frame with the id '{}'", id));
  if (!state_->all_kept)
    return absl::FailedPreconditionError(
        "the stack cannot be made again, since the raw frames were not kept");
  if (std::exchange(state_->results[found->second].excluded, excluded) == excluded) return absl::OkStatus();
  state_->refining.reset();
  ++state_->faults;
  return absl::OkStatus();
}

Observation::Refinement Observation::refinement() const {
  return state_->Need();
}

absl::Status Observation::Refine() {
  if (state_->Need() == Refinement::kNone) return absl::OkStatus();
  if (!state_->refining) state_->refining.emplace(state_->Rebuild());
  const absl::StatusOr<bool> done = state_->refining->Advance();
  if (!done.ok() || *done) state_->refining.reset();
  return done.status();
}

std::unique_ptr<Job> Observation::Finish(FinishOptions options) {
  state_->refining.reset();  // for its memory
  return std::make_unique<CoroutineJob>(state_->Finish(std::move(options)));
}

std::unique_ptr<Job> Observation::VisitFrames(std::size_t first, FrameVisitor visitor) {
  return std::make_unique<CoroutineJob>(state_->Visit(first, std::move(visitor)));
}

std::uint64_t Observation::revision() const {
  return state_->revision;
}
std::uint64_t Observation::generation() const {
  return state_->generation;
}
StackSummary Observation::summary() const {
  return state_->live->stack().Summary();
}
const std::vector<FrameResult>& Observation::frames() const {
  return state_->results;
}
const Recipe& Observation::recipe() const {
  return state_->recipe;
}

absl::StatusOr<Product> Observation::DownloadStack() {
  if (Bounds(Layer::kStack).empty()) return absl::FailedPreconditionError("no frame has been stacked yet");
  return CatchingDeviceErrors([&]() -> absl::StatusOr<Product> { return state_->DownloadLive(); });
}

absl::StatusOr<Product> Observation::DownloadLatestFrame() {
  if (!state_->latest) return absl::FailedPreconditionError("no frame has been reduced yet");
  return CatchingDeviceErrors([&]() -> absl::StatusOr<Product> {
    return DownloadFrame(state_->context.backend, state_->recipe, *state_->latest,
                         state_->results[state_->latest_index]);
  });
}

Rect Observation::Bounds(Layer layer) const {
  if (IsStackLayer(layer)) return state_->live->stack().bounds();
  if (!state_->latest || (layer == Layer::kRaw && !state_->stored[state_->latest_index].load)) return {};
  return {0, 0, state_->latest->info.width, state_->latest->info.height};
}

absl::StatusOr<Image<float>> Observation::Sample(Layer layer, Rect region, int bin) {
  constexpr int kFarthest = 1 << 24;
  if (region.empty() || bin < 1 ||
      std::max({std::abs(region.x), std::abs(region.y), region.width, region.height, bin}) > kFarthest) {
    return BadInput("the region to sample is empty or out of range");
  }
  if (Bounds(layer).empty()) return absl::FailedPreconditionError("that layer has no pixels yet");
  const State& state = *state_;
  return CatchingDeviceErrors([&]() -> absl::StatusOr<Image<float>> {
    if (IsStackLayer(layer))
      return SampleStack(state.context.backend, state.live->stack().pixels(), state.recipe.output_scale,
                         layer, region, bin);
    return SampleFrame(state.context, *state.latest, state.stored[state.latest_index], layer, region, bin);
  });
}

void Observation::Release() {
  if (!state_->all_kept) return;  // the live stack is all there is
  state_->refining.reset();
  state_->live.emplace(state_->context);
  state_->latest.reset();
  ++state_->faults;
}

}  // namespace nightjar
