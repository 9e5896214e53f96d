#include "client/library/internal/submit_stream.h"

#include <google/protobuf/io/coded_stream.h>

#include "nightjar/v1/reducer.grpc.pb.h"

namespace nightjar::client {
namespace {

constexpr std::size_t kChunkBytes = 1 << 20;  // down to 128 KiB, smaller ones do not shorten the latency

grpc::ByteBuffer Encoded(const v1::SubmitRequest& request) {
  const grpc::Slice slice(request.SerializeAsString());
  return {&slice, 1};
}

// A SubmitRequest of `fields`, already encoded, and `data`. Protobuf would copy the data twice.
grpc::ByteBuffer EncodedWithData(std::string fields, std::span<const std::byte> data,
                                 const std::shared_ptr<const void>& owner) {
  using Coded = google::protobuf::io::CodedOutputStream;
  using Owner = std::shared_ptr<const void>;
  constexpr std::uint32_t kLengthDelimited = 2;
  std::uint8_t prefix[16];
  std::uint8_t* end =
      Coded::WriteTagToArray(v1::SubmitRequest::kDataFieldNumber << 3 | kLengthDelimited, prefix);
  fields.append(prefix, Coded::WriteVarint64ToArray(data.size(), end));
  const grpc::Slice slices[] = {grpc::Slice(fields),
                                grpc::Slice(
                                    const_cast<std::byte*>(data.data()), data.size(),
                                    [](void* held) { delete static_cast<Owner*>(held); }, new Owner(owner))};
  return {slices, 2};
}

}  // namespace

// The generated stub makes this same call, with SubmitRequest in place of ByteBuffer.
SubmitStream::SubmitStream(Attempt& attempt)
    : stream_(grpc::internal::ClientReaderWriterFactory<grpc::ByteBuffer, v1::SubmitResponse>::Create(
          attempt.channel.get(), {"/nightjar.v1.Reducer/Submit", grpc::internal::RpcMethod::BIDI_STREAMING},
          &attempt.context)) {}

bool SubmitStream::WriteSettings(const v1::Settings& settings) {
  v1::SubmitRequest request;
  *request.mutable_settings() = settings;
  return stream_->Write(Encoded(request));
}

bool SubmitStream::WriteShared(const Frame& frame, const std::string& token) {
  v1::SubmitRequest request;
  *request.mutable_header() = frame.header;
  request.mutable_header()->mutable_shared()->set_token(token);
  return stream_->Write(Encoded(request));
}

bool SubmitStream::WriteChunks(const Frame& frame) {
  v1::SubmitRequest request;
  *request.mutable_header() = frame.header;
  std::string fields = request.SerializeAsString();
  std::span<const std::byte> rest = frame.bytes;
  do {
    const auto chunk = rest.first(std::min(kChunkBytes, rest.size()));
    rest = rest.subspan(chunk.size());
    if (!stream_->Write(EncodedWithData(std::exchange(fields, {}), chunk, frame.owner))) return false;
  } while (!rest.empty());
  return true;
}

absl::StatusOr<v1::ShareMemoryResponse> AskToShareMemory(Connection& connection,
                                                         const std::stop_token& stop) {
  Attempt attempt(connection, stop);
  // It shares the connection of a stream that may have been refused. Without an answer, frames go in chunks.
  attempt.context.set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(10));
  v1::ShareMemoryResponse response;
  const grpc::Status status = v1::Reducer::Stub(attempt.channel).ShareMemory(&attempt.context, {}, &response);
  if (!status.ok()) return FromGrpc(status);
  return response;
}

}  // namespace nightjar::client
