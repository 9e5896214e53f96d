// The C++ client of nightjard. The messages are those of proto/nightjar/v1, where each field is described.
//
//   nightjar::client::Client client({.address = "127.0.0.1:7470"});
//   nightjar::client::Submitter submitter(client, {.on_answer = Show});
//   submitter.Submit(nightjar::client::PixelFrame(id, PIXEL_TYPE_UINT16, width, height, cards, pixels));
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/library/options.h"
#include "client/library/product.h"
#include "client/library/submitter.h"
#include "nightjar/v1/insight.pb.h"
#include "nightjar/v1/reducer.pb.h"

namespace nightjar::client {

class Connection;

struct FinishOptions {
  // Each product is sent only if it has a sink.
  ProductSink stack;
  ProductSink reduced_frames;
  ProductSink products;  // gets every product of the observation's kind, and takes the place of `stack`
  // Replaces the stored product even if a calibration that it had is now missing.
  bool allow_less_calibrated = false;
  // As in FinishObservationRequest.
  std::optional<v1::Grid> grid;
  std::optional<v1::GridPlacement> placement;
  // As in Watcher.
  int shared_pieces = 0;
};

struct FinishedObservation {
  v1::Observation observation;
  std::vector<v1::FrameResult> frames;  // by start time and then id
};

// Any may be empty. They are called on the thread that called Watch.
struct Watcher {
  // No frame is given twice, even across a restart of the daemon.
  std::function<void(const v1::ObservationEvent&)> on_observation;
  std::function<void(const v1::FrameResult&)> on_other_frame;  // calibration and unreadable frames
  ProductSink on_product;                                      // gets what the request asked for
  std::function<void()> on_caught_up;                          // the present state has been given
  std::function<void(const std::string& observation_id)> on_removed;
  std::stop_token stop;  // ends Watch with OK
  // If the request asks for candidates. After a restart of the daemon, it gets them all again.
  std::function<void(const v1::CandidateList&)> on_candidates;
  // A daemon on this host gives reduced frames through up to this many pieces of shared memory, each frame as
  // one part. With 3, it fills the next while you read one.
  int shared_pieces = 0;
};

// One connection, made at the first call and again whenever it breaks. Any thread may call it, and copies
// share it. Errors carry the daemon's code and message.
class Client {
 public:
  explicit Client(ClientOptions options = {});

  absl::StatusOr<v1::GetStatusResponse> GetStatus() const;

  absl::StatusOr<v1::Observation> OpenObservation(v1::OpenObservationRequest request) const;
  // These two gather all the pages. Here a `page_size` is the most in all, and a search is Unimplemented if
  // the daemon is too old to make it.
  absl::StatusOr<std::vector<v1::Observation>> ListObservations(
      v1::ListObservationsRequest request = {}) const;
  absl::StatusOr<v1::DescribeObservationResponse> DescribeObservation(const std::string& id) const;
  absl::StatusOr<v1::Observation> ExcludeFrame(const v1::ExcludeFrameRequest& request) const;
  absl::StatusOr<FinishedObservation> FinishObservation(const std::string& id,
                                                        const FinishOptions& options = {}) const;
  absl::StatusOr<v1::LocateObservationResponse> LocateObservation(
      const v1::LocateObservationRequest& request) const;

  absl::StatusOr<std::vector<v1::Master>> ListMasters(const v1::ListMastersRequest& request = {}) const;
  absl::StatusOr<Product> FetchProduct(const v1::FetchProductRequest& request) const;
  absl::Status FetchProduct(const v1::FetchProductRequest& request, const ProductSink& sink) const;
  // Gives the sink each product once, even if the call is retried, and returns those that are missing.
  absl::StatusOr<std::vector<v1::MissingProduct>> FetchNight(const v1::FetchNightRequest& request,
                                                             const ProductSink& sink) const;

  // Gives the present state and then each change, until `watcher.stop` or an error. After an outage, it
  // also gives the products of observations that were finished meanwhile.
  absl::Status Watch(const v1::SubscribeRequest& request, const Watcher& watcher) const;

  // How much longer an observation's targets need.
  absl::StatusOr<v1::Target> MarkTarget(const v1::MarkTargetRequest& request) const;
  absl::StatusOr<std::vector<v1::Target>> ListTargets(const std::string& observation_id) const;

  // What differs from the observation's template.
  absl::StatusOr<v1::CandidateList> ListCandidates(const std::string& observation_id) const;
  absl::StatusOr<v1::InspectCandidateResponse> InspectCandidate(
      const v1::InspectCandidateRequest& request) const;

  absl::Status DeleteObservation(const std::string& id, bool even_if_open = false) const;
  absl::Status DeleteWorkspace(const std::string& workspace) const;

  const ClientOptions& options() const;

 private:
  friend class Submitter;
  std::shared_ptr<Connection> connection_;
};

// A name for a workspace or an observation that nobody else will pick: `prefix`, '-' and 16 hex digits.
std::string UniqueName(const std::string& prefix);

}  // namespace nightjar::client
