#include "client/library/client.h"

#include <map>
#include <random>
#include <set>

#include "absl/strings/str_cat.h"
#include "client/library/internal/connection.h"
#include "client/library/internal/product_reader.h"
#include "nightjar/v1/insight.grpc.pb.h"
#include "nightjar/v1/reducer.grpc.pb.h"

namespace nightjar::client {
namespace {

using Stub = v1::Reducer::Stub;

template <class Request>
std::string DetectorNamedIn(const Request& request) {
  if constexpr (requires { request.detector(); }) return request.detector();
  if constexpr (requires { request.master(); }) return request.master().detector();
  return "";
}

template <class Service, class Request, class Response>
absl::StatusOr<Response> Call(Connection& connection,
                              grpc::Status (Service::*method)(grpc::ClientContext*, const Request&,
                                                              Response*),
                              const Request& request) {
  Response response;
  const absl::Status status = Retry(connection, {}, DetectorNamedIn(request)).Run([&](Attempt& attempt) {
    return FromGrpc((Service(attempt.channel).*method)(&attempt.context, request, &response));
  });
  if (!status.ok()) return status;
  return response;
}

// Gives each message to `handle`, until the stream ends or `handle` fails.
template <class Response, class Handler>
absl::Status ReadAll(Attempt& attempt, std::unique_ptr<grpc::ClientReader<Response>> reader, Handler handle) {
  absl::Status status;
  Response response;
  while (status.ok() && reader->Read(&response)) {
    attempt.NoteAnswer();
    status = handle(response);
  }
  if (!status.ok()) {
    attempt.context.TryCancel();
    while (reader->Read(&response)) continue;
  }
  status.Update(FromGrpc(reader->Finish()));
  return status;
}

// Without a sink, the chunk is dropped.
absl::Status Deliver(ProductReader& reader, const v1::ProductChunk& chunk, const ProductSink& sink) {
  const absl::StatusOr<ProductPart> part = reader.Next(chunk);
  return part.ok() && sink ? sink(*part) : part.status();
}

// What a subscription has given, for the next one to go on from.
class WatchProgress {
 public:
  explicit WatchProgress(v1::Resumption known) : known_(std::move(known)) {}

  void Note(const v1::SubscribeResponse& response) {
    if (response.has_product() || response.has_link()) return;
    // An event's products follow it, so only the next event shows that they have all come.
    if (latest_) (*known_.mutable_observations())[latest_->first] = latest_->second;
    latest_.reset();
    caught_up_ |= response.has_caught_up();
    if (response.has_checkpoint()) *known_.mutable_checkpoint() = response.checkpoint();
    if (response.has_removed_observation_id()) Forget(response.removed_observation_id());
    if (!response.has_observation()) return;
    const v1::Observation& observation = response.observation().observation();
    (*known_.mutable_observations())[observation.id()] = 0;
    if (observation.state() == v1::OBSERVATION_STATE_FINISHED)
      latest_ = {observation.id(), observation.stack_revision()};
  }

  void Resume(v1::SubscribeRequest& request) {
    latest_.reset();
    request.set_checkpoints(true);
    if (caught_up_) *request.mutable_resumption() = known_;
  }

 private:
  void Forget(const std::string& id) {
    known_.mutable_observations()->erase(id);
    auto& passed_over = *known_.mutable_passed_over();
    passed_over.erase(std::remove(passed_over.begin(), passed_over.end(), id), passed_over.end());
  }

  v1::Resumption known_;
  std::optional<std::pair<std::string, std::uint64_t>> latest_;  // finished, with its stack's revision
  bool caught_up_ = false;
};

// A new subscription repeats frames that the last one gave.
void DropFramesSeen(v1::ObservationEvent& event, std::uint32_t& frames_seen) {
  const std::uint32_t count = event.frames_size(), end = event.first_frame() + count;
  if (count == 0) return;
  // A restart forgets the frames that were not yet durable, and others may take their places.
  const std::uint32_t repeated = std::clamp(frames_seen, event.first_frame(), end) - event.first_frame();
  event.mutable_frames()->DeleteSubrange(0, static_cast<int>(repeated));
  event.set_first_frame(event.first_frame() + repeated);
  frames_seen = end;
}

}  // namespace

Client::Client(ClientOptions options) : connection_(std::make_shared<Connection>(std::move(options))) {}

const ClientOptions& Client::options() const {
  return connection_->options();
}

absl::StatusOr<v1::GetStatusResponse> Client::GetStatus() const {
  return Call(*connection_, &Stub::GetStatus, v1::GetStatusRequest());
}

absl::StatusOr<v1::Observation> Client::OpenObservation(v1::OpenObservationRequest request) const {
  // With an id from the daemon, a retry would open a second one.
  if (request.id().empty()) request.set_id(UniqueName("observation"));
  const auto response = Call(*connection_, &Stub::OpenObservation, request);
  if (!response.ok()) return response.status();
  return response->observation();
}

absl::StatusOr<std::vector<v1::Observation>> Client::ListObservations(
    v1::ListObservationsRequest request) const {
  const bool searches = !request.night().empty() || !request.target().empty() || request.newest_first() ||
                        request.state() != v1::OBSERVATION_STATE_UNSPECIFIED;
  const std::size_t most = request.page_size() == 0 ? SIZE_MAX : request.page_size();
  std::vector<v1::Observation> observations;
  do {
    const auto page = Call(*connection_, &Stub::ListObservations, request);
    if (!page.ok()) return page.status();
    // A daemon that names no nights has ignored the search, and listed everything.
    if (searches && !page->observations().empty() && page->observations(0).night().empty())
      return absl::UnimplementedError("the daemon is too old to search by night, target or state");
    observations.insert(observations.end(), page->observations().begin(), page->observations().end());
    request.set_page_token(page->next_page_token());
  } while (!request.page_token().empty() && observations.size() < most);
  observations.resize(std::min(observations.size(), most));
  return observations;
}

absl::StatusOr<v1::DescribeObservationResponse> Client::DescribeObservation(const std::string& id) const {
  v1::DescribeObservationRequest request;
  request.set_observation_id(id);
  auto whole = Call(*connection_, &Stub::DescribeObservation, request);
  while (whole.ok() && whole->frames_size() < static_cast<int>(whole->observation().frames())) {
    request.set_first_frame(whole->frames_size());
    const auto page = Call(*connection_, &Stub::DescribeObservation, request);
    if (!page.ok()) return page.status();
    if (page->frames().empty()) break;
    whole->mutable_frames()->MergeFrom(page->frames());
  }
  return whole;
}

absl::StatusOr<v1::Observation> Client::ExcludeFrame(const v1::ExcludeFrameRequest& request) const {
  const auto response = Call(*connection_, &Stub::ExcludeFrame, request);
  if (!response.ok()) return response.status();
  return response->observation();
}

absl::StatusOr<FinishedObservation> Client::FinishObservation(const std::string& id,
                                                              const FinishOptions& options) const {
  v1::FinishObservationRequest request;
  request.set_observation_id(id);
  const ProductSink& products = options.products ? options.products : options.stack;
  request.set_send_stack(products != nullptr);
  request.set_send_products(options.products != nullptr);
  request.set_send_reduced_frames(options.reduced_frames != nullptr);
  request.set_allow_less_calibrated(options.allow_less_calibrated);
  if (options.grid) *request.mutable_grid() = *options.grid;
  if (options.placement) *request.mutable_placement() = *options.placement;
  request.set_shared_pieces(options.shared_pieces);
  const ProductSink by_kind = [&](const ProductPart& part) {
    const ProductSink& sink =
        part.info.kind() == v1::PRODUCT_KIND_REDUCED_FRAME ? options.reduced_frames : products;
    return sink ? sink(part) : absl::OkStatus();
  };
  FinishedObservation finished;
  const absl::Status status = Retry(*connection_).Run([&](Attempt& attempt) {
    finished = {};
    ProductReader reader;
    Stub stub(attempt.channel);
    return ReadAll(attempt, stub.FinishObservation(&attempt.context, request), [&](const auto& response) {
      if (response.has_finished()) finished.observation = response.finished();
      const auto& frames = response.frames().frames();
      finished.frames.insert(finished.frames.end(), frames.begin(), frames.end());
      if (response.has_link()) reader.Accept(response.link());
      return response.has_product() ? Deliver(reader, response.product(), by_kind) : absl::OkStatus();
    });
  });
  if (!status.ok()) return status;
  return finished;
}

absl::StatusOr<v1::LocateObservationResponse> Client::LocateObservation(
    const v1::LocateObservationRequest& request) const {
  return Call(*connection_, &Stub::LocateObservation, request);
}

absl::StatusOr<std::vector<v1::Master>> Client::ListMasters(const v1::ListMastersRequest& request) const {
  const auto response = Call(*connection_, &Stub::ListMasters, request);
  if (!response.ok()) return response.status();
  return std::vector(response->masters().begin(), response->masters().end());
}

absl::StatusOr<Product> Client::FetchProduct(const v1::FetchProductRequest& request) const {
  Product product;
  const absl::Status status =
      FetchProduct(request, CollectProducts([&](Product whole) { product = std::move(whole); }));
  if (!status.ok()) return status;
  return product;
}

absl::Status Client::FetchProduct(const v1::FetchProductRequest& request, const ProductSink& sink) const {
  return Retry(*connection_, {}, DetectorNamedIn(request)).Run([&](Attempt& attempt) {
    ProductReader reader;
    Stub stub(attempt.channel);
    return ReadAll(attempt, stub.FetchProduct(&attempt.context, request),
                   [&](const auto& response) { return Deliver(reader, response.product(), sink); });
  });
}

absl::StatusOr<std::vector<v1::MissingProduct>> Client::FetchNight(const v1::FetchNightRequest& request,
                                                                   const ProductSink& sink) const {
  std::vector<v1::MissingProduct> missing;
  std::set<std::pair<std::string, std::string>> given;  // observations and their products
  Retry retry(*connection_, {}, DetectorNamedIn(request));
  const ProductSink once = [&](const ProductPart& part) {
    const std::pair product(part.info.observation_id(), part.info.name());
    if (given.contains(product)) return absl::OkStatus();
    if (part.last()) given.insert(product), retry.Progress();
    return sink(part);
  };
  const absl::Status status = retry.Run([&](Attempt& attempt) {
    missing.clear();
    ProductReader reader;
    Stub stub(attempt.channel);
    return ReadAll(attempt, stub.FetchNight(&attempt.context, request), [&](const auto& response) {
      if (response.has_missing()) missing.push_back(response.missing());
      return response.has_product() ? Deliver(reader, response.product(), once) : absl::OkStatus();
    });
  });
  if (!status.ok()) return status;
  return missing;
}

absl::Status Client::Watch(const v1::SubscribeRequest& request, const Watcher& watcher) const {
  std::map<std::string, std::uint32_t> frames_seen;  // by observation
  WatchProgress progress(request.resumption());
  v1::SubscribeRequest next = request;
  next.set_shared_pieces(watcher.shared_pieces);
  Retry retry(*connection_, watcher.stop, DetectorNamedIn(request));
  const absl::Status status = retry.Run([&](Attempt& attempt) {
    ProductReader reader;
    const auto handle = [&](v1::SubscribeResponse& response) {
      if (watcher.stop.stop_requested()) return absl::CancelledError();
      retry.Progress();
      progress.Note(response);
      if (response.has_link()) reader.Accept(response.link());
      if (response.has_product()) return Deliver(reader, response.product(), watcher.on_product);
      if (response.has_observation() && watcher.on_observation) {
        DropFramesSeen(*response.mutable_observation(),
                       frames_seen[response.observation().observation().id()]);
        watcher.on_observation(response.observation());
      }
      if (response.has_frame() && watcher.on_other_frame) watcher.on_other_frame(response.frame());
      if (response.has_candidates() && watcher.on_candidates) watcher.on_candidates(response.candidates());
      if (response.has_caught_up() && watcher.on_caught_up) watcher.on_caught_up();
      if (response.has_removed_observation_id()) {
        frames_seen.erase(response.removed_observation_id());
        if (watcher.on_removed) watcher.on_removed(response.removed_observation_id());
      }
      return absl::OkStatus();
    };
    Stub stub(attempt.channel);
    progress.Resume(next);
    return ReadAll(attempt, stub.Subscribe(&attempt.context, next), handle);
  });
  return watcher.stop.stop_requested() && absl::IsCancelled(status) ? absl::OkStatus() : status;
}

absl::StatusOr<v1::Target> Client::MarkTarget(const v1::MarkTargetRequest& request) const {
  const auto response = Call(*connection_, &v1::Insight::Stub::MarkTarget, request);
  if (!response.ok()) return response.status();
  return response->target();
}

absl::StatusOr<std::vector<v1::Target>> Client::ListTargets(const std::string& observation_id) const {
  v1::ListTargetsRequest request;
  request.set_observation_id(observation_id);
  const auto response = Call(*connection_, &v1::Insight::Stub::ListTargets, request);
  if (!response.ok()) return response.status();
  return std::vector(response->targets().begin(), response->targets().end());
}

absl::StatusOr<v1::CandidateList> Client::ListCandidates(const std::string& observation_id) const {
  v1::ListCandidatesRequest request;
  request.set_observation_id(observation_id);
  const auto response = Call(*connection_, &v1::Insight::Stub::ListCandidates, request);
  if (!response.ok()) return response.status();
  return response->list();
}

absl::StatusOr<v1::InspectCandidateResponse> Client::InspectCandidate(
    const v1::InspectCandidateRequest& request) const {
  return Call(*connection_, &v1::Insight::Stub::InspectCandidate, request);
}

absl::Status Client::DeleteObservation(const std::string& id, bool even_if_open) const {
  v1::DeleteObservationRequest request;
  request.set_observation_id(id);
  request.set_even_if_open(even_if_open);
  return Call(*connection_, &Stub::DeleteObservation, request).status();
}

absl::Status Client::DeleteWorkspace(const std::string& workspace) const {
  v1::DeleteWorkspaceRequest request;
  request.set_workspace(workspace);
  return Call(*connection_, &Stub::DeleteWorkspace, request).status();
}

std::string UniqueName(const std::string& prefix) {
  std::random_device entropy;
  return absl::StrCat(prefix, "-", absl::Hex(entropy(), absl::kZeroPad8),
                      absl::Hex(entropy(), absl::kZeroPad8));
}

}  // namespace nightjar::client
