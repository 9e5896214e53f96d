#include "server/core/night_products.h"

#include "pipeline/base/status.h"
#include "pipeline/fits/text.h"
#include "server/observations/product_choice.h"

namespace nightjar {
namespace {

// For an observation that has no stack, which is then a loss.
absl::Status CheckNoneFailed(const ObservationHost& observation) {
  if (observation.View().stack.frames > 0) return absl::OkStatus();
  for (const FrameView& frame : observation.Frames(0, SIZE_MAX)) {
    if (frame.result.status == FrameStatus::kFailed)
      return absl::DataLossError(fmt::format("frame {} failed: {}", frame.result.id, frame.result.reason));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<NightProducts> NightProducts::Of(const Observatory& observatory, const ObservationQuery& query,
                                                bool compress) {
  if (query.night.empty()) return BadInput("no night was named");
  NIGHTJAR_ASSIGN_OR_RETURN(const FoundObservations observations, observatory.Search(query));
  NightProducts products(observatory, compress);
  for (const ObservationView& found : observations.found) {
    // The main one is asked for even if there is none, or the observation cannot be loaded, so that the
    // reason is told.
    products.left_.push_back({found.id, found.name, ""});
    const auto observation = observatory.Find(found.id);
    const std::vector<std::string> names =
        observation.ok() ? (*observation)->View().products : found.products;
    for (std::size_t k = 1; k < names.size(); ++k) products.left_.push_back({found.id, found.name, names[k]});
  }
  if (products.left_.empty())
    return absl::NotFoundError(fmt::format("no observation of the night of {} matches", query.night));
  return products;
}

std::string NightProducts::ClaimName(const Wanted& wanted, bool live) {
  const std::string base =
      fmt::format("{}_{}{}{}{}", wanted.observation_name, wanted.observation_id,
                  wanted.product.empty() ? "" : "_", wanted.product, live ? "_live" : "");
  std::string stem = base;
  for (int number = 2; !stems_.insert(LowerCase(stem)).second; ++number)
    stem = fmt::format("{}-{}", base, number);
  return stem + ".fits";
}

absl::StatusOr<ProductFile> NightProducts::Make(const Wanted& wanted, const Abandoned& abandoned,
                                                bool& live) {
  NIGHTJAR_ASSIGN_OR_RETURN(const auto observation, observatory_->Find(wanted.observation_id));
  live = !GivesFinished(observation->View(), wanted.product);
  absl::StatusOr<ProductFile> file = live ? observation->LiveProduct(wanted.product, abandoned)
                                          : observation->FinishedProduct(wanted.product);
  if (absl::IsFailedPrecondition(file.status())) NIGHTJAR_RETURN_IF_ERROR(CheckNoneFailed(*observation));
  NIGHTJAR_RETURN_IF_ERROR(file.status());
  file->file_name = ClaimName(wanted, live);
  return compress_ ? Compressed(*std::move(file)) : file;
}

absl::StatusOr<std::optional<NightProduct>> NightProducts::Next(const Abandoned& abandoned) {
  if (left_.empty()) return std::nullopt;
  const Wanted wanted = std::move(left_.front());
  left_.pop_front();
  NightProduct product;
  product.observation_id = wanted.observation_id;
  product.file = Make(wanted, abandoned, product.live);
  const absl::Status status = product.file.status();
  if (absl::IsCancelled(status) || absl::IsUnavailable(status)) return status;
  if (!status.ok()) {
    product.file = About(fmt::format("{}{}{} ({})", wanted.product, wanted.product.empty() ? "" : " of ",
                                     wanted.observation_name, wanted.observation_id),
                         status);
  }
  return product;
}

}  // namespace nightjar
