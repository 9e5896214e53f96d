#include "server/rpc/product_stream.h"

#include "pipeline/base/status.h"
#include "pipeline/fits/text.h"
#include "server/base/product_memory.h"
#include "server/observations/product_choice.h"

namespace nightjar {
namespace {

constexpr unsigned kUsualPreview = 512, kLargestPreview = 4096;  // pixels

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

absl::Status ClientGone() {
  return absl::CancelledError("the client has gone");
}

absl::Status CheckPreviewSize(unsigned size) {
  if (size <= kLargestPreview) return absl::OkStatus();
  return BadInput("a preview may have at most {} pixels a side", kLargestPreview);
}

ProductFile EncodedFor(const ProductStream& stream, ProductFile file, const std::function<void()>& await_turn,
                       const std::function<void()>& end_turn) {
  const ProductAllocator from_link = [&](std::size_t size) {
    if (await_turn) await_turn();
    const std::shared_ptr<std::byte> shared = stream.link->Allocate(size, stream.abandoned);
    if (end_turn) end_turn();
    return shared ? shared : AllocateProduct(size);
  };
  if (file.encode) file.bytes = std::exchange(file.encode, nullptr)(stream.shares() ? from_link : nullptr);
  return file;
}

absl::Status SendProduct(const ProductStream& stream, v1::ProductKind kind, const std::string& observation_id,
                         const ProductFile& file) {
  const SharedBytes bytes = EncodedFor(stream, file).bytes;
  const std::size_t size = bytes.bytes.size();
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
  if (stream.link && stream.link->Lend(bytes.bytes.data())) {
    chunk.set_shared(true);
    return stream.write_chunk(chunk, {}) ? absl::OkStatus() : ClientGone();
  }
  for (std::size_t at = 0; at < size; at += kChunkBytes, chunk.Clear()) {
    if (!stream.write_chunk(chunk, bytes.Slice(at, std::min(kChunkBytes, size - at)))) return ClientGone();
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

}  // namespace nightjar
