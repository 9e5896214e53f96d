// The calls that range over many observations.
#pragma once

#include <functional>

#include "server/observations/observatory.h"
#include "server/rpc/product_stream.h"

namespace nightjar {

absl::Status ListPageOfObservations(const Observatory& observatory,
                                    const v1::ListObservationsRequest& request,
                                    v1::ListObservationsResponse& response);

// `write` sends what is not a product.
absl::Status SendNight(const Observatory& observatory, const v1::FetchNightRequest& request,
                       const ProductStream& stream,
                       const std::function<bool(const v1::FetchNightResponse&)>& write);

}  // namespace nightjar
