#include "server/rpc/reducer_service.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "nightjar/v1/reducer.grpc.pb.h"
#include "pipeline/base/status.h"
#include "pipeline/fits/text.h"
#include "server/core/core.h"
#include "server/rpc/archive_calls.h"
#include "server/rpc/edge.h"
#include "server/rpc/grids.h"
#include "server/rpc/shared_memory.h"
#include "server/rpc/submit_stream.h"
#include "server/rpc/subscription.h"

namespace nightjar {
namespace {

constexpr std::size_t kMostStreams = 1024;  // Submit calls, which have three threads each
constexpr std::size_t kMostInPage = 500;
constexpr std::size_t kLongestObservationId = 64;

using Call = grpc::ServerContext;
// Streams are written as bytes, so that a product's data is sent from where it lies.
template <class Request>
using ByteStream = grpc::ServerReaderWriter<grpc::ByteBuffer, Request>;

std::string RoutedAs(const Call& call) {
  const auto& metadata = call.client_metadata();
  const auto detector = metadata.find("x-nightjar-detector");
  if (detector == metadata.end() || !metadata.contains("x-nightjar-routed")) return "";
  return {detector->second.begin(), detector->second.end()};
}

// The tag and length of a field of bytes, or of a message.
std::string FieldPrefix(int field, std::size_t size) {
  std::string prefix(1, static_cast<char>(field << 3 | 2));
  for (; size >= 0x80; size >>= 7) prefix += static_cast<char>(size | 0x80);
  return prefix + static_cast<char>(size);
}

template <class Request>
bool Send(ByteStream<Request>& stream, const google::protobuf::MessageLite& message) {
  const grpc::Slice bytes(message.SerializeAsString());
  return stream.Write(grpc::ByteBuffer(&bytes, 1));
}

// `field` is that of the ProductChunk in the stream's response.
template <class Request>
ProductStream ProductsOf(Call& call, ByteStream<Request>& stream, int field) {
  const auto write_chunk = [&stream, field](const v1::ProductChunk& chunk, const SharedBytes& data) {
    const std::size_t size = data.bytes.size();
    const std::string head =
        chunk.SerializeAsString() + FieldPrefix(v1::ProductChunk::kDataFieldNumber, size);
    const std::array slices = {
        grpc::Slice(FieldPrefix(field, head.size() + size) + head),
        grpc::Slice(
            const_cast<std::byte*>(data.bytes.data()), size,
            [](void* held) { delete static_cast<SharedBytes*>(held); }, new SharedBytes(data))};
    return stream.Write(grpc::ByteBuffer(slices.data(), slices.size()));
  };
  return {write_chunk, [&call] { return call.IsCancelled(); }};
}

class ReducerService final : public v1::Reducer::Service {
 public:
  ReducerService(Core& core, SharedMemoryHub& shared_memory, const Access& access, std::string http_address)
      : core_(core), shared_memory_(shared_memory), access_(access), http_address_(std::move(http_address)) {
    ServeAsBytes("Submit", Role::kSubmit, &ReducerService::TakeFrames);
    ServeAsBytes("FinishObservation", Role::kSubmit, &ReducerService::Finish);
    ServeAsBytes("FetchProduct", Role::kWatch, &ReducerService::Fetch);
    ServeAsBytes("FetchNight", Role::kWatch, &ReducerService::FetchWholeNight);
    ServeAsBytes("Subscribe", Role::kWatch, &ReducerService::Watch);
  }

  grpc::Status ShareMemory(Call* call, const v1::ShareMemoryRequest*,
                           v1::ShareMemoryResponse* response) override {
    return Serve(*call, Role::kSubmit, [&] {
      NIGHTJAR_ASSIGN_OR_RETURN(*response->mutable_token(), shared_memory_.NewToken());
      response->set_socket_name(shared_memory_.socket_name());
      response->set_max_size(SharedMemoryHub::kLargestPiece);
      return absl::OkStatus();
    });
  }

  grpc::Status OpenObservation(Call* call, const v1::OpenObservationRequest* request,
                               v1::OpenObservationResponse* response) override {
    return Serve(*call, Role::kSubmit, [&] {
      const std::string& id = request->id();
      const auto allowed = [](char c) { return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.'; };
      if (id.size() > kLongestObservationId || !std::all_of(id.begin(), id.end(), allowed)) {
        return BadInput("an observation's id may have at most {} letters, digits, '-', '_' and '.'",
                        kLongestObservationId);
      }
      NIGHTJAR_RETURN_IF_ERROR(CheckName("a workspace", request->workspace()));
      NIGHTJAR_RETURN_IF_ERROR(CheckName("a detector", request->detector()));
      NIGHTJAR_RETURN_IF_ERROR(CheckName("a target", request->target()));
      NIGHTJAR_RETURN_IF_ERROR(CheckName("a filter", request->filter()));
      NIGHTJAR_ASSIGN_OR_RETURN(const auto observation,
                                core_.registry().Open({.id = id,
                                                       .workspace = request->workspace(),
                                                       .detector = request->detector(),
                                                       .target = request->target(),
                                                       .filter = request->filter()}));
      Fill(observation->View(), response->mutable_observation());
      return absl::OkStatus();
    });
  }

  grpc::Status ListObservations(Call* call, const v1::ListObservationsRequest* request,
                                v1::ListObservationsResponse* response) override {
    return Serve(*call, Role::kWatch, [&] { return ListPageOfObservations(core_, *request, *response); });
  }

  grpc::Status DescribeObservation(Call* call, const v1::DescribeObservationRequest* request,
                                   v1::DescribeObservationResponse* response) override {
    return Serve(*call, Role::kWatch, [&] {
      NIGHTJAR_ASSIGN_OR_RETURN(const auto observation, core_.Find(request->observation_id()));
      const std::vector<FrameView> frames = observation->Frames(request->first_frame(), kMostInPage);
      const ObservationView view = observation->View();
      Fill(view, response->mutable_observation());
      FillPage(frames, view.stack.bounds, response->mutable_frames());
      if (const std::optional<Recipe> recipe = observation->recipe()) {
        for (const std::string& line : RecipeLines(*recipe)) response->add_recipe(ToUtf8(line));
      }
      if (view.kind) {
        for (const Figure& figure : view.kind->figures) Fill(figure, response->add_figures());
      }
      return absl::OkStatus();
    });
  }

  grpc::Status ExcludeFrame(Call* call, const v1::ExcludeFrameRequest* request,
                            v1::ExcludeFrameResponse* response) override {
    return Serve(*call, Role::kSubmit, [&] {
      NIGHTJAR_ASSIGN_OR_RETURN(const auto observation, core_.Find(request->observation_id()));
      NIGHTJAR_RETURN_IF_ERROR(observation->Exclude(request->frame_id(), !request->restore()));
      Fill(observation->View(), response->mutable_observation());
      return absl::OkStatus();
    });
  }

  grpc::Status LocateObservation(Call* call, const v1::LocateObservationRequest* request,
                                 v1::LocateObservationResponse* response) override {
    return Serve(*call, Role::kSubmit, [&] {
      NIGHTJAR_ASSIGN_OR_RETURN(const auto observation, core_.Find(request->observation_id()));
      std::optional<Grid> found;
      NIGHTJAR_RETURN_IF_ERROR(
          observation->RunJob([&](Engine& engine) { return engine.Locate(request->all_frames(), found); },
                              [&] { return call->IsCancelled(); }));
      if (found) Fill(*found, response->mutable_grid());
      return absl::OkStatus();
    });
  }

  grpc::Status ListMasters(Call* call, const v1::ListMastersRequest* request,
                           v1::ListMastersResponse* response) override {
    return Serve(*call, Role::kWatch, [&] {
      NIGHTJAR_ASSIGN_OR_RETURN(const auto masters, core_.Masters(request->workspace(), request->detector()));
      for (const DetectorMaster& master : masters) {
        v1::Master* added = response->add_masters();
        added->set_detector(master.detector);
        added->set_name(master.label.name);
        added->set_id(master.label.id);
        added->set_night(master.label.night);
      }
      return absl::OkStatus();
    });
  }

  grpc::Status DeleteWorkspace(Call* call, const v1::DeleteWorkspaceRequest* request,
                               v1::DeleteWorkspaceResponse*) override {
    return Serve(*call, Role::kSubmit, [&] { return core_.DeleteWorkspace(request->workspace()); });
  }

  grpc::Status DeleteObservation(Call* call, const v1::DeleteObservationRequest* request,
                                 v1::DeleteObservationResponse*) override {
    return Serve(*call, Role::kSubmit,
                 [&] { return core_.DeleteObservation(request->observation_id(), request->even_if_open()); });
  }

  grpc::Status GetStatus(Call* call, const v1::GetStatusRequest*, v1::GetStatusResponse* response) override {
    return Serve(*call, Role::kWatch, [&] {
      Fill(core_.Status(), response);
      response->set_http_address(http_address_);
      for (const auto& [outcome, count] : core_.metrics().FramesByOutcome()) {
        (*response->mutable_frames())[outcome] = count;
      }
      return absl::OkStatus();
    });
  }

 private:
  grpc::Status Serve(const Call& call, Role role, const std::function<absl::Status()>& handle) const {
    const absl::Status allowed = Authorize(access_, call, role);
    return ToGrpc(allowed.ok() ? handle() : allowed);
  }

  template <class Request>
  void ServeAsBytes(const char* method, Role role,
                    absl::Status (ReducerService::*handle)(Call&, ByteStream<Request>&)) {
    const auto* service = v1::SubmitRequest::descriptor()->file()->FindServiceByName("Reducer");
    MarkMethodStreamed(service->FindMethodByName(method)->index(),
                       new grpc::internal::TemplatedBidiStreamingHandler<ByteStream<Request>, false>(
                           [this, role, handle](Call* call, ByteStream<Request>* stream) {
                             return Serve(*call, role, [&] { return (this->*handle)(*call, *stream); });
                           }));
  }

  template <class Request>
  static absl::StatusOr<Request> OnlyRequest(ByteStream<Request>& stream) {
    if (Request request; stream.Read(&request)) return request;
    return BadInput("the request is missing or malformed");
  }

  // Offers shared memory first, if the request asks for it.
  template <class Response, class Request>
  ProductStream LinkedProductsOf(Call& call, ByteStream<Request>& stream, const Request& request) {
    ProductStream products = ProductsOf(call, stream, Response::kProductFieldNumber);
    if (request.shared_pieces() == 0) return products;
    Response offer;
    offer.mutable_link()->set_socket_name(shared_memory_.socket_name());
    std::tie(*offer.mutable_link()->mutable_token(), products.link) =
        shared_memory_.NewLink(request.shared_pieces());
    Send(stream, offer);
    return products;
  }

  absl::Status TakeFrames(Call& call, ByteStream<grpc::ByteBuffer>& stream) {
    const Budget::Loan place = streams_.TryBorrow(1);
    if (!place) {
      return absl::ResourceExhaustedError(
          fmt::format("the daemon has its limit of {} Submit streams", kMostStreams));
    }
    stream.SendInitialMetadata();
    return ServeSubmit({.read = [&](grpc::ByteBuffer* buffer) { return stream.Read(buffer); },
                        .write = [&](const v1::SubmitResponse& response) { return Send(stream, response); },
                        .cancelled = [&] { return call.IsCancelled(); },
                        .cancel = [&] { call.TryCancel(); },
                        .routed_as = RoutedAs(call)},
                       core_.intake(), shared_memory_);
  }

  absl::Status Finish(Call& call, ByteStream<v1::FinishObservationRequest>& stream) {
    using Response = v1::FinishObservationResponse;
    NIGHTJAR_ASSIGN_OR_RETURN(const auto request, OnlyRequest(stream));
    NIGHTJAR_ASSIGN_OR_RETURN(const auto observation, core_.Find(request.observation_id()));
    const ProductStream products = LinkedProductsOf<Response>(call, stream, request);
    const auto sender = [&](v1::ProductKind kind) {
      return
          [&, kind](const ProductFile& file) { return SendProduct(products, kind, observation->id(), file); };
    };
    FinishSinks sinks = {.all_products = request.send_products(),
                         .abandoned = products.abandoned,
                         .allow_less_calibrated = request.allow_less_calibrated()};
    NIGHTJAR_ASSIGN_OR_RETURN(sinks.grid, GridRequestOf(request));
    if (request.send_stack() || request.send_products())
      sinks.product = sender(v1::PRODUCT_KIND_FINISHED_STACK);
    if (request.send_reduced_frames()) sinks.reduced_frame = sender(v1::PRODUCT_KIND_REDUCED_FRAME);
    NIGHTJAR_ASSIGN_OR_RETURN(const FinishReport report, observation->Finish(sinks));

    for (std::span<const FrameView> left = report.frames; !left.empty();) {
      Response response;
      left = left.subspan(
          FillPage(left, report.observation.stack.bounds, response.mutable_frames()->mutable_frames()));
      Send(stream, response);
    }
    Response response;
    Fill(report.observation, response.mutable_finished());
    Send(stream, response);
    return absl::OkStatus();
  }

  absl::Status Fetch(Call& call, ByteStream<v1::FetchProductRequest>& stream) {
    NIGHTJAR_ASSIGN_OR_RETURN(const auto request, OnlyRequest(stream));
    const ProductStream products = ProductsOf(call, stream, v1::FetchProductResponse::kProductFieldNumber);
    if (request.kind() == v1::PRODUCT_KIND_MASTER) {
      const v1::Master& master = request.master();
      NIGHTJAR_ASSIGN_OR_RETURN(const ProductFile file,
                                core_.Master(request.workspace(), master.detector(),
                                             master.id().empty() ? master.name() : master.id()));
      return SendAsAsked(products, request.kind(), "", request, file);
    }
    NIGHTJAR_ASSIGN_OR_RETURN(const auto observation, core_.Find(request.observation_id()));
    return SendProductOf(*observation, request, products);
  }

  absl::Status FetchWholeNight(Call& call, ByteStream<v1::FetchNightRequest>& stream) {
    NIGHTJAR_ASSIGN_OR_RETURN(const auto request, OnlyRequest(stream));
    return SendNight(core_, request, ProductsOf(call, stream, v1::FetchNightResponse::kProductFieldNumber),
                     [&](const v1::FetchNightResponse& response) { return Send(stream, response); });
  }

  absl::Status Watch(Call& call, ByteStream<v1::SubscribeRequest>& stream) {
    NIGHTJAR_ASSIGN_OR_RETURN(const auto request, OnlyRequest(stream));
    return ServeSubscription(core_, request, LinkedProductsOf<v1::SubscribeResponse>(call, stream, request),
                             [&](const v1::SubscribeResponse& response) { return Send(stream, response); });
  }

  Core& core_;
  SharedMemoryHub& shared_memory_;
  const Access& access_;
  const std::string http_address_;
  Budget streams_{kMostStreams};
};

}  // namespace

std::shared_ptr<grpc::Service> MakeReducerService(Core& core, SharedMemoryHub& shared_memory,
                                                  const Access& access, std::string http_address) {
  return std::make_shared<ReducerService>(core, shared_memory, access, std::move(http_address));
}

}  // namespace nightjar
