// A subscription keeps no queue. It remembers the revisions that it has sent and compares them with the
// present ones, so a slow watcher costs nothing but its own thread.
#include "server/rpc/subscription.h"

#include <map>

#include "pipeline/base/status.h"
#include "pipeline/fits/text.h"
#include "server/observations/product_choice.h"
#include "server/rpc/candidate_list.h"

namespace nightjar {
namespace {

constexpr std::size_t kMostFramesInEvent = 100;
constexpr unsigned kUsualPreview = 512, kLargestPreview = 4096;  // pixels

absl::Status Gone() {
  return absl::CancelledError("the client has gone");
}

absl::Status CheckPreviewSize(unsigned size) {
  if (size <= kLargestPreview) return absl::OkStatus();
  return BadInput("a preview may have at most {} pixels a side", kLargestPreview);
}

class Subscription {
 public:
  Subscription(Observatory& observatory, const v1::SubscribeRequest& request, const ProductStream& stream,
               const std::function<bool(const v1::SubscribeResponse&)>& write)
      : observatory_(observatory), request_(request), stream_(stream), write_(write) {}

  absl::Status Run() {
    for (std::uint64_t seen = 0; !stream_.abandoned();) {
      seen = observatory_.WaitForChange(seen, std::chrono::milliseconds(250));
      const bool last = observatory_.stopping();
      NIGHTJAR_RETURN_IF_ERROR(SendChanges());
      if (last) return absl::UnavailableError("the daemon is stopping");
      if (!std::exchange(caught_up_, true)) {
        v1::SubscribeResponse response;
        response.mutable_caught_up();
        NIGHTJAR_RETURN_IF_ERROR(Send(response));
      }
    }
    return Gone();
  }

 private:
  struct Sent {
    std::uint64_t revision = 0, stack = 0, frame = 0;
    std::size_t frames = 0;
    std::shared_ptr<const Alerts> alerts;
    bool announced = false, open = false;
    std::uint64_t round = 0;  // in which it was last there
  };

  absl::Status Send(const v1::SubscribeResponse& response) {
    return write_(response) ? absl::OkStatus() : Gone();
  }

  bool Wanted(const std::string& workspace, const std::string& detector) const {
    return (!request_.has_workspace() || request_.workspace() == workspace) &&
           (request_.detector().empty() || request_.detector() == detector);
  }

  absl::Status SendChanges() {
    ++round_;
    std::vector<std::shared_ptr<ObservationHost>> observations;
    if (request_.observation_id().empty()) {
      observations = observatory_.Observations();
      for (const FrameView& frame : observatory_.LooseFrames(&loose_cursor_)) {
        if (!Wanted(frame.workspace, frame.detector)) continue;
        v1::SubscribeResponse response;
        Fill(frame, {}, response.mutable_frame());
        NIGHTJAR_RETURN_IF_ERROR(Send(response));
      }
    } else if (const auto one = observatory_.Find(request_.observation_id()); one.ok()) {
      observations = {*one};
    }
    for (const auto& observation : observations) {
      Sent& sent = sent_[observation->id()];
      sent.round = round_;
      if (sent.revision != observation->revision())
        NIGHTJAR_RETURN_IF_ERROR(SendObservation(*observation, sent));
      if (sent.open) observation->NoteWatched();
    }
    return SendRemovals();
  }

  absl::Status SendRemovals() {
    for (auto entry = sent_.begin(); entry != sent_.end();) {
      if (entry->second.round == round_) {
        ++entry;
        continue;
      }
      v1::SubscribeResponse response;
      response.set_removed_observation_id(entry->first);
      if (entry->second.announced) NIGHTJAR_RETURN_IF_ERROR(Send(response));
      entry = sent_.erase(entry);
    }
    return request_.observation_id().empty() || !sent_.empty()
               ? absl::OkStatus()
               : observatory_.Find(request_.observation_id()).status();
  }

  absl::Status SendCandidates(const ObservationHost& observation, Sent& sent) {
    const std::shared_ptr<const Alerts> told = std::exchange(sent.alerts, observation.AwaitAlerts());
    if (sent.alerts == told) return absl::OkStatus();
    v1::SubscribeResponse response;
    *response.mutable_candidates() = CandidateListOf(observation.id(), *sent.alerts, told.get());
    return Send(response);
  }

  absl::Status SendObservation(ObservationHost& observation, Sent& sent) {
    const ObservationView view = observation.View();
    sent.revision = view.revision;
    const bool named = !request_.observation_id().empty();
    if (!named && !Wanted(view.workspace, view.detector)) return absl::OkStatus();
    const bool finished = view.state == ObservationState::kFinished;
    const bool of_the_past = finished && !named && !caught_up_;
    if (request_.candidates() && !of_the_past) NIGHTJAR_RETURN_IF_ERROR(SendCandidates(observation, sent));

    v1::SubscribeResponse response;
    v1::ObservationEvent& event = *response.mutable_observation();
    Fill(view, event.mutable_observation());
    const std::size_t first = std::max(sent.frames, view.frames - std::min(view.frames, kMostFramesInEvent));
    event.set_first_frame(first);
    sent.frames = first + FillPage(observation.Frames(first, view.frames - first), view.stack.bounds,
                                   event.mutable_frames());
    sent.announced = true;
    // Rebuilding every open observation of a night would crowd out the one that is growing.
    sent.open = !finished && (named || caught_up_ || absl::Now() - view.updated < absl::Minutes(10));
    NIGHTJAR_RETURN_IF_ERROR(Send(response));

    const std::uint64_t stack = event.observation().stack_revision();
    const bool new_stack = view.stack.frames > 0 && std::exchange(sent.stack, stack) != stack;
    const bool new_frame =
        std::exchange(sent.frame, view.frame_revision) != view.frame_revision && view.has_latest_frame;
    if (of_the_past) return absl::OkStatus();
    if (new_stack && request_.previews())
      NIGHTJAR_RETURN_IF_ERROR(Offer(observation, v1::PRODUCT_KIND_PREVIEW));
    if (new_frame && request_.reduced_frames()) {
      NIGHTJAR_RETURN_IF_ERROR(Offer(observation, v1::PRODUCT_KIND_REDUCED_FRAME));
    }
    if (!new_stack) return absl::OkStatus();
    for (const std::string& name : view.products) {
      if (request_.products() || (request_.stacks() && name == view.products.front()))
        NIGHTJAR_RETURN_IF_ERROR(Offer(observation, v1::PRODUCT_KIND_STACK, name));
    }
    return absl::OkStatus();
  }

  absl::Status Offer(ObservationHost& observation, v1::ProductKind kind, const std::string& name = "") {
    v1::FetchProductRequest request;
    request.set_name(name);
    request.set_kind(kind);
    request.set_preview_size(request_.preview_size());
    const absl::Status sent = SendProductOf(observation, request, stream_);
    // The product has gone since the event, and a later event will say why.
    return absl::IsFailedPrecondition(sent) || absl::IsNotFound(sent) ? absl::OkStatus() : sent;
  }

  Observatory& observatory_;
  const v1::SubscribeRequest& request_;
  const ProductStream& stream_;
  const std::function<bool(const v1::SubscribeResponse&)>& write_;
  std::map<std::string, Sent> sent_;
  std::uint64_t round_ = 0, loose_cursor_ = 0;
  bool caught_up_ = false;
};

absl::StatusOr<ProductFile> MakeProduct(ObservationHost& observation, v1::ProductKind kind,
                                        const v1::FetchProductRequest& request, const Abandoned& abandoned) {
  switch (kind) {
    case v1::PRODUCT_KIND_LIVE_STACK:
      return observation.LiveProduct(request.name(), abandoned);
    case v1::PRODUCT_KIND_FINISHED_STACK:
      return observation.FinishedProduct(request.name());
    case v1::PRODUCT_KIND_REDUCED_FRAME:
      return observation.ReducedFrame(request.frame_id(), abandoned);
    case v1::PRODUCT_KIND_RAW_FRAME:
      return observation.SubmittedFrame(request.frame_id());
    case v1::PRODUCT_KIND_PREVIEW:
      NIGHTJAR_RETURN_IF_ERROR(CheckPreviewSize(request.preview_size()));
      return observation.Preview(
          static_cast<int>(request.preview_size() ? request.preview_size() : kUsualPreview), abandoned);
    default:
      return BadInput("the kind of product is not given, or is not one that this daemon knows");
  }
}

}  // namespace

absl::Status SendProduct(const ProductStream& stream, v1::ProductKind kind, const std::string& observation_id,
                         const ProductFile& file) {
  const std::size_t size = file.bytes.bytes.size();
  v1::ProductChunk chunk;
  v1::ProductInfo& info = *chunk.mutable_info();
  info.set_kind(kind);
  info.set_size(size);
  info.set_file_name(ToUtf8(file.file_name));
  info.set_observation_id(observation_id);
  info.set_frame_id(file.frame_id);
  info.set_revision(file.revision);
  info.set_stacked_frames(file.stacked_frames);
  info.set_name(file.name);
  info.set_collection(file.collection);
  for (std::size_t at = 0; at < size; at += kChunkBytes, chunk.Clear()) {
    if (!stream.write_chunk(chunk, file.bytes.Slice(at, std::min(kChunkBytes, size - at)))) return Gone();
  }
  return absl::OkStatus();
}

absl::Status SendAsAsked(const ProductStream& stream, v1::ProductKind kind, const std::string& observation_id,
                         const v1::FetchProductRequest& request, ProductFile file) {
  if (request.compress() &&
      (request.csv() || kind == v1::PRODUCT_KIND_PREVIEW || kind == v1::PRODUCT_KIND_RAW_FRAME))
    return BadInput("only a FITS product can be compressed: not a preview, a raw frame or CSV");
  if (request.csv() || request.compress()) {
    NIGHTJAR_ASSIGN_OR_RETURN(file, (request.csv() ? AsCsv : Compressed)(std::move(file)));
  }
  return SendProduct(stream, kind, observation_id, file);
}

absl::Status SendProductOf(ObservationHost& observation, const v1::FetchProductRequest& request,
                           const ProductStream& stream) {
  NIGHTJAR_RETURN_IF_ERROR(CheckName("a product", request.name()));
  v1::ProductKind kind = request.kind();
  if (kind == v1::PRODUCT_KIND_STACK) {
    const bool finished = GivesFinished(observation.View(), request.name());
    kind = finished ? v1::PRODUCT_KIND_FINISHED_STACK : v1::PRODUCT_KIND_LIVE_STACK;
  }
  NIGHTJAR_ASSIGN_OR_RETURN(ProductFile file, MakeProduct(observation, kind, request, stream.abandoned));
  return SendAsAsked(stream, kind, observation.id(), request, std::move(file));
}

absl::Status ServeSubscription(Observatory& observatory, const v1::SubscribeRequest& request,
                               const ProductStream& stream,
                               const std::function<bool(const v1::SubscribeResponse&)>& write) {
  NIGHTJAR_RETURN_IF_ERROR(CheckPreviewSize(request.preview_size()));
  NIGHTJAR_ASSIGN_OR_RETURN(const std::shared_ptr<void> place, observatory.AdmitWatcher());
  return Subscription(observatory, request, stream, write).Run();
}

}  // namespace nightjar
