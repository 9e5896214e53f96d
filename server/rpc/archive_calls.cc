#include "server/rpc/archive_calls.h"

#include <algorithm>

#include "pipeline/base/status.h"
#include "pipeline/fits/text.h"
#include "server/core/night_products.h"

namespace nightjar {
namespace {

template <class Request>
absl::StatusOr<ObservationQuery> QueryOf(const Request& request) {
  ObservationQuery query{
      .detector = request.detector(), .night = request.night(), .target = request.target()};
  if (request.has_workspace()) query.workspace = request.workspace();
  switch (request.state()) {
    case v1::OBSERVATION_STATE_UNSPECIFIED:
      break;
    case v1::OBSERVATION_STATE_OPEN:
      query.state = ObservationState::kOpen;
      break;
    case v1::OBSERVATION_STATE_FINISHING:
      query.state = ObservationState::kFinishing;
      break;
    case v1::OBSERVATION_STATE_FINISHED:
      query.state = ObservationState::kFinished;
      break;
    default:
      return BadInput("the state is not one that this daemon knows");
  }
  return query;
}

}  // namespace

absl::Status ListPageOfObservations(const Observatory& observatory,
                                    const v1::ListObservationsRequest& request,
                                    v1::ListObservationsResponse& response) {
  constexpr std::size_t kMostListed = 500, kMostBytesListed = 2 << 20;
  NIGHTJAR_ASSIGN_OR_RETURN(ObservationQuery query, QueryOf(request));
  query.newest_first = request.newest_first();
  query.from = request.page_token();
  query.most =
      request.page_size() == 0 ? kMostListed : std::min<std::size_t>(request.page_size(), kMostListed);
  NIGHTJAR_ASSIGN_OR_RETURN(const FoundObservations page, observatory.Search(query));
  response.set_next_page_token(page.next);
  std::size_t bytes = 0;
  for (const ObservationView& found : page.found) {
    if (bytes > kMostBytesListed) {
      response.set_next_page_token(ListKey(found.opened, found.id));
      break;
    }
    if (request.brief()) {
      Fill(found, response.add_observations());
      response.mutable_observations()->rbegin()->clear_stack();
      continue;
    }
    const auto observation = observatory.Find(found.id);
    if (absl::IsNotFound(observation.status())) continue;  // it was removed just now
    NIGHTJAR_RETURN_IF_ERROR(observation.status());
    v1::Observation* added = response.add_observations();
    Fill((*observation)->View(), added);
    bytes += added->ByteSizeLong();
  }
  return absl::OkStatus();
}

absl::Status SendNight(const Observatory& observatory, const v1::FetchNightRequest& request,
                       const ProductStream& stream,
                       const std::function<bool(const v1::FetchNightResponse&)>& write) {
  NIGHTJAR_ASSIGN_OR_RETURN(const ObservationQuery query, QueryOf(request));
  NIGHTJAR_ASSIGN_OR_RETURN(NightProducts products,
                            NightProducts::Of(observatory, query, request.compress()));
  while (true) {
    NIGHTJAR_ASSIGN_OR_RETURN(const std::optional<NightProduct> product, products.Next(stream.abandoned));
    if (!product) return absl::OkStatus();
    if (product->file.ok()) {
      const v1::ProductKind kind =
          product->live ? v1::PRODUCT_KIND_LIVE_STACK : v1::PRODUCT_KIND_FINISHED_STACK;
      NIGHTJAR_RETURN_IF_ERROR(SendProduct(stream, kind, product->observation_id, *product->file));
      continue;
    }
    v1::FetchNightResponse response;
    v1::MissingProduct& missing = *response.mutable_missing();
    missing.set_observation_id(product->observation_id);
    missing.set_reason(ToUtf8(MessageOf(product->file.status())));
    missing.set_lost(product->lost());
    if (!write(response)) return ClientGone();
  }
}

}  // namespace nightjar
