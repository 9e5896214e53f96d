// A subscription keeps no queue. It remembers the revisions that it has sent and compares them with the
// present ones, so a slow watcher costs nothing but its own thread and a few messages.
#include "server/rpc/subscription.h"

#include <google/protobuf/util/time_util.h>

#include <map>
#include <set>

#include "pipeline/base/status.h"
#include "server/base/clock.h"
#include "server/rpc/candidate_list.h"
#include "server/rpc/outbox.h"

namespace nightjar {
namespace {

using google::protobuf::util::TimeUtil;

constexpr std::size_t kMostFramesInEvent = 100;

// The product has gone since the event, and a later event will say why.
absl::Status UnlessOutdated(const absl::Status& failure) {
  return absl::IsFailedPrecondition(failure) || absl::IsNotFound(failure) ? absl::OkStatus() : failure;
}

absl::Time TimeOf(const v1::Checkpoint& checkpoint) {
  return absl::FromUnixSeconds(checkpoint.time().seconds()) + absl::Nanoseconds(checkpoint.time().nanos());
}

class Subscription {
 public:
  Subscription(Observatory& observatory, const v1::SubscribeRequest& request, const ProductStream& stream,
               const std::function<bool(const v1::SubscribeResponse&)>& write)
      : observatory_(observatory), request_(request), stream_(stream), outbox_(stream, write) {
    for (const auto& known : request.resumption().observations()) sent_[known.first].announced = true;
    if (request.resumption().passed_over_size() > 0 && request.observation_id().empty()) PassOverUnwanted();
    const v1::Checkpoint& last = request.resumption().checkpoint();
    loose_cursor_ = observatory.loose().CursorAt(last.other_frames(), TimeOf(last));
  }

  absl::Status Run() {
    for (std::uint64_t seen = 0; !stream_.abandoned();) {
      const std::uint64_t changes = AwaitChange(seen);
      const bool last = observatory_.stopping();
      NIGHTJAR_RETURN_IF_ERROR(SendChanges(std::exchange(seen, changes)));
      NIGHTJAR_RETURN_IF_ERROR(outbox_.Collect());
      if (last) return absl::UnavailableError("the daemon is stopping");
      if (!std::exchange(caught_up_, true)) {
        NIGHTJAR_RETURN_IF_ERROR(SendCheckpoint());
        v1::SubscribeResponse response;
        response.mutable_caught_up();
        NIGHTJAR_RETURN_IF_ERROR(outbox_.Send(std::move(response)));
      }
    }
    return ClientGone();
  }

 private:
  struct Sent {
    std::uint64_t revision = 0, stack = 0, frame = 0;
    std::size_t frames = 0;
    std::shared_ptr<const Alerts> alerts;
    bool announced = false;
    std::optional<absl::Time> opened;
  };

  // They count as sent, so that only a change or a removal is.
  void PassOverUnwanted() {
    const v1::Resumption& known = request_.resumption();
    std::set<std::string> unwanted;
    for (const std::string& id : known.passed_over()) {
      if (!std::exchange(sent_[id].announced, true)) unwanted.insert(id);
    }
    for (const ObservationOutline& outline : observatory_.Outlines()) {
      const bool grew_meanwhile =
          known.has_checkpoint() && outline.record.updated > TimeOf(known.checkpoint());
      if (outline.finished && !grew_meanwhile && unwanted.contains(outline.record.id))
        sent_[outline.record.id].revision = outline.revision;
    }
  }

  std::uint64_t AwaitChange(std::uint64_t seen) const {
    using namespace std::chrono_literals;
    // Changes are announced 100 times a second, which is too seldom for one who takes a fast camera's frames.
    while (Clock::now() < last_frame_ + 20ms && !observatory_.stopping()) {
      if (const std::uint64_t count = observatory_.WaitForChange(seen, 1ms); count != seen) return count;
    }
    return observatory_.WaitForChange(seen, 250ms);
  }

  // Whether it was finished before the watcher first came, or the watcher has had what it gave.
  bool IsOfThePast(const v1::Observation& observation) const {
    if (observation.state() != v1::OBSERVATION_STATE_FINISHED) return false;
    if (caught_up_ || !request_.observation_id().empty()) return false;
    const auto& known = request_.resumption().observations();
    const auto told = known.find(observation.id());
    return !request_.has_resumption() ||
           (told != known.end() && told->second == observation.stack_revision());
  }

  bool Wanted(const std::string& workspace, const std::string& detector) const {
    return (!request_.has_workspace() || request_.workspace() == workspace) &&
           (request_.detector().empty() || request_.detector() == detector);
  }

  // The ids of those that may differ from what was sent.
  std::vector<std::string> ChangedAfter(std::uint64_t seen) const {
    if (!request_.observation_id().empty()) return {request_.observation_id()};
    if (auto changed = observatory_.ChangedAfter(seen)) return *std::move(changed);
    std::vector<std::string> changed;
    std::set<std::string> absent;
    for (const auto& [id, sent] : sent_) absent.insert(id);
    for (const ObservationOutline& outline : observatory_.Outlines()) {
      const ObservationRecord& record = outline.record;
      const bool is_sent = absent.erase(record.id) > 0 && sent_.at(record.id).revision == outline.revision;
      if (!is_sent && Wanted(record.workspace, record.detector)) changed.push_back(record.id);
    }
    changed.insert(changed.end(), absent.begin(), absent.end());
    return changed;
  }

  absl::Status SendChanges(std::uint64_t seen) {
    const bool named = !request_.observation_id().empty();
    if (!named) NIGHTJAR_RETURN_IF_ERROR(SendLooseFrames());
    for (const std::string& id : ChangedAfter(seen)) {
      const auto observation = observatory_.Find(id);
      if (absl::IsNotFound(observation.status())) {
        NIGHTJAR_RETURN_IF_ERROR(SendRemoval(id));
        if (!named) continue;
      }
      NIGHTJAR_RETURN_IF_ERROR(observation.status());
      NIGHTJAR_RETURN_IF_ERROR(SendIfChanged(**observation));
    }
    for (const std::string& id : watched_) observatory_.NoteWatched(id);
    return absl::OkStatus();
  }

  absl::Status SendLooseFrames() {
    std::vector<FrameView> frames = observatory_.loose().After(&loose_cursor_);
    std::erase_if(frames, [&](const FrameView& frame) { return !Wanted(frame.workspace, frame.detector); });
    for (const FrameView& frame : frames) {
      v1::SubscribeResponse response;
      Fill(frame, {}, response.mutable_frame());
      NIGHTJAR_RETURN_IF_ERROR(outbox_.Send(std::move(response)));
    }
    return frames.empty() ? absl::OkStatus() : SendCheckpoint();
  }

  absl::Status SendCheckpoint() {
    if (!request_.checkpoints()) return absl::OkStatus();
    v1::SubscribeResponse response;
    response.mutable_checkpoint()->set_other_frames(loose_cursor_);
    *response.mutable_checkpoint()->mutable_time() =
        TimeUtil::NanosecondsToTimestamp(absl::GetCurrentTimeNanos());
    return outbox_.Send(std::move(response));
  }

  absl::Status SendRemoval(const std::string& id) {
    watched_.erase(id);
    const auto sent = sent_.extract(id);
    if (!sent || !sent.mapped().announced) return absl::OkStatus();
    v1::SubscribeResponse response;
    response.set_removed_observation_id(id);
    return outbox_.Send(std::move(response));
  }

  absl::Status SendIfChanged(ObservationHost& observation) {
    const ObservationView view = observation.View();
    // A client may give the id of a deleted observation to a new one.
    if (sent_[view.id].opened.value_or(view.opened) != view.opened)
      NIGHTJAR_RETURN_IF_ERROR(SendRemoval(view.id));
    Sent& sent = sent_[view.id];
    if (std::exchange(sent.revision, view.revision) == view.revision) return absl::OkStatus();
    return SendObservation(observation, view, sent);
  }

  absl::Status SendCandidates(const ObservationHost& observation, Sent& sent) {
    const std::shared_ptr<const Alerts> told = std::exchange(sent.alerts, observation.AwaitAlerts());
    if (sent.alerts == told) return absl::OkStatus();
    v1::SubscribeResponse response;
    *response.mutable_candidates() = CandidateListOf(observation.id(), *sent.alerts, told.get());
    return outbox_.Send(std::move(response));
  }

  absl::Status SendObservation(ObservationHost& observation, const ObservationView& view, Sent& sent) {
    const bool named = !request_.observation_id().empty();
    if (!named && !Wanted(view.workspace, view.detector)) return absl::OkStatus();
    const bool finished = view.state == ObservationState::kFinished;
    v1::SubscribeResponse response;
    v1::ObservationEvent& event = *response.mutable_observation();
    Fill(view, event.mutable_observation());
    const std::size_t first = std::max(sent.frames, view.frames - std::min(view.frames, kMostFramesInEvent));
    event.set_first_frame(first);
    sent.frames = first + FillPage(observation.Frames(first, view.frames - first), view.stack.bounds,
                                   event.mutable_frames());
    sent.announced = true, sent.opened = view.opened;
    // Rebuilding every open observation of a night would crowd out the one that is growing.
    if (!finished && (named || caught_up_ || absl::Now() - view.updated < absl::Minutes(10))) {
      watched_.insert(view.id);
    } else {
      watched_.erase(view.id);
    }

    const std::uint64_t stack = event.observation().stack_revision();
    const bool at_hand = view.stack.frames > 0 && (finished || !view.partial);
    const bool new_stack = at_hand && std::exchange(sent.stack, stack) != stack;
    const bool new_frame = view.frame_revision > sent.frame && view.has_latest_frame;
    sent.frame = std::max(sent.frame, view.frame_revision);
    if (IsOfThePast(event.observation())) return outbox_.Send(std::move(response));

    std::optional<ProductFile> frame;
    if (new_frame && request_.reduced_frames()) {
      NIGHTJAR_RETURN_IF_ERROR(outbox_.AwaitRoomForFrame());
      last_frame_ = Clock::now();
      absl::StatusOr<ProductFile> latest = observation.LatestReducedFrame(request_.science_only());
      NIGHTJAR_RETURN_IF_ERROR(UnlessOutdated(latest.status()));
      // It may be newer than the view, and must not be sent twice.
      if (latest.ok()) sent.frame = latest->revision, frame = *std::move(latest);
    }
    if (request_.candidates()) NIGHTJAR_RETURN_IF_ERROR(SendCandidates(observation, sent));
    NIGHTJAR_RETURN_IF_ERROR(outbox_.Send(std::move(response)));
    if (new_stack && request_.previews())
      NIGHTJAR_RETURN_IF_ERROR(Offer(observation, v1::PRODUCT_KIND_PREVIEW));
    if (frame) outbox_.SendFrame(observation.id(), *std::move(frame));
    for (const std::string& name : view.products) {
      if (new_stack && (request_.products() || (request_.stacks() && name == view.products.front())))
        NIGHTJAR_RETURN_IF_ERROR(Offer(observation, v1::PRODUCT_KIND_STACK, name));
    }
    return finished ? SendCheckpoint() : absl::OkStatus();
  }

  absl::Status Offer(ObservationHost& observation, v1::ProductKind kind, const std::string& name = "") {
    v1::FetchProductRequest request;
    request.set_name(name);
    request.set_kind(kind);
    request.set_preview_size(request_.preview_size());
    NIGHTJAR_RETURN_IF_ERROR(outbox_.Flush());
    return UnlessOutdated(SendProductOf(observation, request, stream_));
  }

  Observatory& observatory_;
  const v1::SubscribeRequest& request_;
  const ProductStream& stream_;
  Outbox outbox_;
  std::map<std::string, Sent> sent_;
  std::set<std::string> watched_;  // ids
  std::uint64_t loose_cursor_ = 0;
  bool caught_up_ = false;
  Clock::time_point last_frame_;
};

}  // namespace

absl::Status ServeSubscription(Observatory& observatory, const v1::SubscribeRequest& request,
                               const ProductStream& stream,
                               const std::function<bool(const v1::SubscribeResponse&)>& write) {
  NIGHTJAR_RETURN_IF_ERROR(CheckPreviewSize(request.preview_size()));
  NIGHTJAR_ASSIGN_OR_RETURN(const std::shared_ptr<void> place, observatory.AdmitWatcher());
  return Subscription(observatory, request, stream, write).Run();
}

}  // namespace nightjar
