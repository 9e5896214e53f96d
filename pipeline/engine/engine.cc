#include "pipeline/engine/engine.h"

#include <algorithm>
#include <chrono>

#include "pipeline/backend/backend.h"
#include "pipeline/base/status.h"
#include "pipeline/calibration/master_store.h"

namespace nightjar {

Engine::Engine(EngineSetup setup) : setup_(std::move(setup)) {}

void Engine::Append(StoredFrame frame, FrameResult result) {
  catching_up_ = false;
  all_kept_ = all_kept_ && frame.load != nullptr;
  index_of_[frame.id] = stored_.size();
  results_.push_back(std::move(result));
  stored_.push_back(std::move(frame));
}

absl::StatusOr<FrameResult> Engine::Add(StoredFrame frame, const RawFrame& raw) {
  if (index_of_.contains(frame.id))
    return absl::AlreadyExistsError(fmt::format("there already is a frame with the id '{}'", frame.id));
  absl::StatusOr<FrameResult> added = CatchingDeviceErrors([&]() -> absl::StatusOr<FrameResult> {
    Unsettle();  // for its memory
    NoteMasters(frame.info);
    backend().StartTiming();
    FrameResult result = Reduce(frame, raw);
    result.seconds = backend().StopTiming();
    result.id = frame.id;
    if (result.status == FrameStatus::kStacked) ++revision_;
    Append(std::move(frame), result);
    return result;
  });
  if (!added.ok()) RequestRefinement();  // it may be half in
  return added;
}

void Engine::Enlist(StoredFrame frame) {
  if (index_of_.contains(frame.id)) return;
  FrameResult result{.id = frame.id};
  if (!frame.load)
    result.status = FrameStatus::kFailed, result.reason = "it was neither reduced on arrival nor kept";
  Append(std::move(frame), std::move(result));
  RequestRefinement();
}

absl::Status Engine::Exclude(const std::string& id, bool excluded) {
  const auto found = index_of_.find(id);
  if (found == index_of_.end())
    return absl::NotFoundError(fmt::format("there is no frame with the id '{}'", id));
  if (!all_kept_)
    return absl::FailedPreconditionError(
        "the stack cannot be made again, since the raw frames were not kept");
  if (std::exchange(results_[found->second].excluded, excluded) == excluded) return absl::OkStatus();
  refining_.reset();
  RequestRefinement();
  return absl::OkStatus();
}

void Engine::SetNotes(Notes notes) {
  std::swap(notes_, notes);
  if (stored_.empty() || !OutdatedByNotes(notes)) return;
  refining_.reset();
  RequestRefinement();
}

FrameResult Engine::Unreduced(std::size_t index) const {
  const std::string& id = stored_[index].id;
  if (!results_[index].excluded) return {.id = id};
  return {.id = id, .status = FrameStatus::kRejected, .reason = "excluded by the user", .excluded = true};
}

void Engine::SetResults(std::vector<FrameResult> results) {
  for (std::size_t k = 0; k < results.size(); ++k) results[k].seconds = results_[k].seconds;
  results_ = std::move(results);
  ++generation_;
}

std::optional<Affine> Engine::PlaceOf(const std::string& id) const {
  const auto found = places_.find(id);
  return found == places_.end() ? std::nullopt : std::optional(found->second);
}

void Engine::SetPlace(const std::string& id, const Affine& to_stack) {
  if (PlaceOf(id) != to_stack) places_[id] = new_places_[id] = to_stack;
}

// A master that arrives late, or gains frames, outdates the frames that were reduced without it.
void Engine::NoteMasters(const FrameInfo& info) {
  if (masters_revision_ == masters().revision() && calibrated_like_) return;
  if (!calibrated_like_) calibrated_like_ = info;
  std::string now = masters().Signature(*calibrated_like_, recipe());
  if (!stored_.empty() && now != masters_signature_) RequestRefinement();
  masters_revision_ = masters().revision(), masters_signature_ = std::move(now);
}

Engine::Refinement Engine::refinement() {
  if (stored_.empty() || !all_kept_) return Refinement::kNone;
  NoteMasters(stored_.front().info);
  if (faults_ != faults_mended_) return Refinement::kDue;
  // Each refinement costs as much as all the frames, so their number must grow by a share between two.
  const bool grown = stored_.size() > refined_ + refined_ / 16;
  return refining_ || grown || catching_up_ ? Refinement::kUseful : Refinement::kNone;
}

void Engine::NoteQuiet(double seconds) {
  // So catching up takes at most a fifth of the device's time, however the frames come.
  constexpr double kQuietOverRefinement = 4;
  if (refinement() != Refinement::kNone || !all_kept_ || seconds < kQuietOverRefinement * refining_seconds_ ||
      settlement() != Settlement::kNotYet)
    return;
  const std::pair present(stored_.size(), faults_);
  catching_up_ = std::exchange(caught_up_, present) != present;
}

CoroutineJob Engine::RunRefinement() {
  const std::uint64_t mending = faults_;
  const std::size_t count = stored_.size();
  CoroutineJob job = Rebuild();
  while (job.Resume()) co_yield {};
  if (job.status().ok()) refined_ = count, faults_mended_ = mending, ++revision_;
  co_return job.status();
}

absl::Status Engine::Refine() {
  if (refinement() == Refinement::kNone) return absl::OkStatus();
  if (!refining_) refining_.emplace(RunRefinement()), refining_seconds_ = 0;
  const auto began = std::chrono::steady_clock::now();
  const absl::StatusOr<bool> done = refining_->Advance();
  refining_seconds_ += std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
  if (!done.ok() || *done) refining_.reset(), catching_up_ = false;
  return done.status();
}

absl::StatusOr<Finished> Engine::FinishFromLive() {
  const std::string warning = "this is the live stack, not a finished one: the raw frames were not kept";
  Finished finished{.summary = summary(), .frames = results_};
  finished.summary.warnings.push_back(warning);
  for (const ProductType& type : kind().products) {
    if (!type.IsWanted(recipe(), notes_)) continue;
    absl::StatusOr<Product> product = Download(type.name);
    if (absl::IsFailedPrecondition(product.status())) continue;
    NIGHTJAR_RETURN_IF_ERROR(product.status());
    product->history.insert(product->history.begin(), "warning: " + warning);
    finished.products.push_back(*std::move(product));
  }
  return finished;
}

CoroutineJob Engine::RunFinishing(FinishCallbacks callbacks) {
  absl::StatusOr<Finished> finished = all_kept_ ? Finished() : FinishFromLive();
  if (!finished.ok()) co_return finished.status();
  if (all_kept_) {
    CoroutineJob job = callbacks.grid ? ComputeOnGrid(*callbacks.grid, callbacks.on_reduced_frame, *finished)
                                      : Compute(callbacks.on_reduced_frame, *finished);
    while (job.Resume()) co_yield {};
    if (!job.status().ok()) co_return job.status();
  }
  for (FrameResult& result : finished->frames) result.seconds = results_[IndexOf(result.id)].seconds;
  for (Product& product : finished->products) {
    const absl::StatusOr<ProductType> type = kind().FindProduct(product.name);
    if (const absl::Status fault = type.ok() ? CheckExtensions(product) : type.status(); !fault.ok())
      co_return fault;
    product.name = type->name;
  }
  if (callbacks.on_finished) callbacks.on_finished(*std::move(finished));
  co_return absl::OkStatus();
}

std::unique_ptr<Job> Engine::Finish(FinishCallbacks callbacks) {
  refining_.reset();  // for its memory
  return std::make_unique<CoroutineJob>(RunFinishing(std::move(callbacks)));
}

std::unique_ptr<Job> Engine::Locate(bool all_frames, std::optional<Grid>& found) {
  return std::make_unique<CoroutineJob>(FindOnSky(all_frames, found));
}

std::unique_ptr<Job> Engine::ReduceAgain(std::string id, std::optional<Product>& found) {
  if (settlement() != Settlement::kSettled) refining_.reset();  // for its memory
  return std::make_unique<CoroutineJob>(ComputeFrame(std::move(id), found));
}

void Engine::Release() {
  Unsettle();
  ReleaseLiveProducts();
}

void Engine::ReleaseLiveProducts() {
  if (!all_kept_) return;  // the live products are all there is
  refining_.reset();
  Clear();
  RequestRefinement();
}

absl::StatusOr<Product> Engine::Download(std::string_view name) {
  NIGHTJAR_ASSIGN_OR_RETURN(const ProductType type, kind().FindLiveProduct(name));
  if (summary().frames == 0) return absl::FailedPreconditionError("no frame has been stacked yet");
  NIGHTJAR_ASSIGN_OR_RETURN(Product product,
                            CatchingDeviceErrors([&] { return MakeLiveProduct(type.name); }));
  NIGHTJAR_RETURN_IF_ERROR(CheckExtensions(product));
  product.name = type.name;
  return product;
}

absl::StatusOr<Product> Engine::DownloadLatestFrame() {
  return CatchingDeviceErrors([&] { return MakeLatestFrame(); });
}

absl::StatusOr<Image<float>> Engine::Sample(std::string_view layer, Rect region, int bin) {
  constexpr int kFarthest = 1 << 24;
  if (region.empty() || bin < 1 ||
      std::max({std::abs(region.x), std::abs(region.y), region.width, region.height, bin}) > kFarthest) {
    return BadInput("the region to sample is empty or out of range");
  }
  NIGHTJAR_RETURN_IF_ERROR(kind().FindLayer(layer).status());
  if (Bounds(layer).empty()) return absl::FailedPreconditionError("that layer has no pixels yet");
  return CatchingDeviceErrors([&] { return SampleLayer(layer, region, bin); });
}

std::unique_ptr<Job> Engine::VisitFrames(std::size_t first, FrameVisitor visitor) {
  return std::make_unique<CoroutineJob>(Visit(first, std::move(visitor)));
}

std::unique_ptr<Job> Engine::PrepareDownload(std::string_view name) {
  return std::make_unique<CoroutineJob>(Prepare(std::string(name)));
}

std::unique_ptr<Job> Engine::TrackStars(curves::Tracker& tracker) {
  return std::make_unique<CoroutineJob>(Track(tracker));
}

CoroutineJob Engine::ComputeOnGrid(GridRequest, ReducedFrameSink on_reduced_frame, Finished& finished) {
  return Compute(std::move(on_reduced_frame), finished);
}

CoroutineJob Engine::ComputeFrame(std::string id, std::optional<Product>& found) {
  const ReducedFrameSink until_found = [&](const FrameResult& result, Product product) {
    if (result.id != id) return absl::OkStatus();
    found = std::move(product);
    return absl::AbortedError("found");
  };
  Finished finished;
  CoroutineJob job = Compute(until_found, finished);
  while (job.Resume()) co_yield {};
  co_return found ? absl::OkStatus() : job.status();
}

CoroutineJob Engine::FindOnSky(bool, std::optional<Grid>&) {
  co_return absl::OkStatus();
}

absl::StatusOr<Product> Engine::MakeLatestFrame() {
  return absl::FailedPreconditionError(fmt::format("{} makes no reduced frames", kind().name));
}

absl::StatusOr<Image<float>> Engine::SampleLayer(std::string_view, Rect, int) {
  return absl::FailedPreconditionError(fmt::format("{} has no layers", kind().name));
}

CoroutineJob Engine::Visit(std::size_t, FrameVisitor) {
  co_return absl::FailedPreconditionError(fmt::format("{} has no frames to show", kind().name));
}

CoroutineJob Engine::Prepare(std::string) {
  co_return absl::OkStatus();
}

CoroutineJob Engine::Track(curves::Tracker&) {
  co_return absl::FailedPreconditionError(fmt::format("{} has no light curves", kind().name));
}

}  // namespace nightjar
