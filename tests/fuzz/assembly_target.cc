// The input is one Submit call, served by the daemon's own stream, with its threads, but without a socket.
// What it delivers is compared with a plain reading of the same messages by Protobuf's parser.
//
// Lines "==" divide the input into steps. A step's first byte is its kind, and its second the size of the
// slices in which gRPC hands the message over. A capital letter leaves the message open for the next step.
//
//   d DATA                          data
//   f SIZE(2) FLAGS ID              the header of a FITS file
//   p TYPE WIDTH HEIGHT PLANES FLAGS CARDS    the header of bare pixels, with a card to a line
//   any other, BYTES                those bytes, as Protobuf's wire format
#include <grpcpp/support/byte_buffer.h>

#include <algorithm>
#include <map>

#include "google/protobuf/stubs/logging.h"
#include "nightjar/v1/reducer.pb.h"
#include "pipeline/base/bytes.h"
#include "pipeline/base/status.h"
#include "pipeline/fits/text.h"
#include "server/rpc/submit_destination.h"
#include "server/rpc/submit_stream.h"
#include "server/storage/checksum.h"
#include "server/storage/decode.h"
#include "tests/fuzz/properties.h"
#include "tests/fuzz/targets.h"

namespace nightjar::fuzz {
namespace {

constexpr std::size_t kHostBytes = 1 << 16;  // the most that this host has for a frame
constexpr std::size_t kQueueBytes = 4096;    // small, so that frames wait for room
constexpr std::string_view kToken = "token";

const SharedBytes& ClientMemory() {
  static const SharedBytes memory = [] {
    std::string bytes;
    for (int i = 0; i < 1000; ++i) bytes += static_cast<char>(i % 251);
    return ExactCopy(bytes);
  }();
  return memory;
}

absl::StatusOr<SharedBytes> Slice(const std::string& token, std::uint64_t offset, std::uint64_t size) {
  const std::size_t whole = ClientMemory().bytes.size();
  if (token != kToken || offset > whole || size > whole - offset) return BadInput("no such shared memory");
  return ClientMemory().Slice(offset, size);
}

struct WireMessage {
  std::string bytes;
  std::size_t slice_size = 0;
};

unsigned TakeByte(std::string_view& step) {
  if (step.empty()) return 0;
  return static_cast<unsigned char>(std::exchange(step, step.substr(1))[0]);
}

void SetFlags(unsigned flags, v1::FrameHeader& header) {
  header.set_type(static_cast<v1::FrameType>(flags & 7));
  if (flags & 8) header.mutable_shared()->set_token(std::string(kToken));
  if (flags & 8) header.mutable_shared()->set_offset(flags & 0xc0);
  if (flags & 16) header.set_size(header.size() + 1);
  if (flags & 32) header.set_path("darks/a.fits");
}

std::string Encoded(char kind, std::string_view step) {
  v1::SubmitRequest request;
  if (kind == 'D') {
    request.set_data(std::string(step));
  } else if (kind == 'F') {
    v1::FrameHeader& header = *request.mutable_header();
    const unsigned high = TakeByte(step);
    header.set_size(256 * high + TakeByte(step));
    SetFlags(TakeByte(step), header);
    header.set_id(std::string(step));
  } else if (kind == 'P') {
    v1::FrameHeader& header = *request.mutable_header();
    v1::RawPixels& raw = *header.mutable_raw();
    constexpr unsigned kBytes[] = {0, 1, 2, 2, 4, 4, 8, 4, 8};
    const unsigned type = TakeByte(step);
    raw.set_type(static_cast<v1::PixelType>(type % 9));
    raw.set_big_endian(type > 127);
    raw.set_width(TakeByte(step));
    raw.set_height(TakeByte(step));
    raw.set_planes(TakeByte(step));
    header.set_id("pixels");
    header.set_size(std::uint64_t{kBytes[type % 9]} * raw.width() * raw.height() *
                    std::max(raw.planes(), 1U));
    SetFlags(TakeByte(step), header);
    for (const std::string_view card : Pieces(step, "\n")) raw.add_cards(std::string(card));
  } else {
    return std::string(step);
  }
  return request.SerializeAsString();
}

std::vector<WireMessage> MessagesOf(std::string_view input) {
  std::vector<WireMessage> messages;
  bool open = false;
  for (std::string_view step : Pieces(input, "\n==\n")) {
    const char kind = static_cast<char>(TakeByte(step));
    WireMessage& message = open ? messages.back() : messages.emplace_back();
    message.slice_size = TakeByte(step) + 1;
    message.bytes += Encoded(UpperCase(kind), step);
    open = kind >= 'A' && kind <= 'Z';
  }
  return messages;
}

struct SentFrame {
  v1::FrameHeader header;
  v1::Settings settings;
  std::string bytes;
};

// The frames that were begun, as reducer.proto describes a call. False when the call must fail.
bool ReadPlainly(const std::vector<WireMessage>& messages, std::vector<SentFrame>& frames) {
  v1::Settings settings;
  std::uint64_t awaited = 0;
  for (const WireMessage& message : messages) {
    v1::SubmitRequest request;
    if (!request.ParseFromString(message.bytes)) return false;
    if (request.has_settings()) settings = request.settings();
    if (settings.workspace().size() > 200 || settings.recipe() == "bad") return false;
    if (request.has_header()) {
      const v1::FrameHeader& header = request.header();
      frames.push_back({header, settings});
      awaited = header.has_shared() ? 0 : header.size();
      const auto shared = Slice(header.shared().token(), header.shared().offset(), header.size());
      if (shared.ok()) frames.back().bytes = AsText(shared->bytes);
    }
    if (request.data().size() > awaited) return false;
    awaited -= request.data().size();
    if (!request.data().empty()) frames.back().bytes += request.data();
  }
  return true;
}

// Whether the limits in docs/operating.md, and this host's memory, let the frame in.
bool MustBeTaken(const SentFrame& frame) {
  const v1::FrameHeader& header = frame.header;
  if (header.id().empty() || header.id().size() > 1024 || header.path().size() > 4096 ||
      header.detector().size() > 200 || header.observation_id().size() > 200 ||
      !v1::FrameType_IsValid(header.type())) {
    return false;
  }
  if (header.size() == 0 || header.size() > kHostBytes || header.size() != frame.bytes.size()) return false;
  if (!header.has_raw()) return true;
  const v1::RawPixels& raw = header.raw();
  constexpr double kBytes[] = {0, 1, 2, 2, 4, 4, 8, 4, 8};
  return v1::PixelType_IsValid(raw.type()) &&
         kBytes[raw.type()] * raw.width() * raw.height() * std::max(raw.planes(), 1U) ==
             static_cast<double>(header.size());
}

void RequireDecodes(const Submission& submission) {
  // The daemon's own limits would let a small compressed file take gigabytes.
  const FitsLimits small = {.max_pixels = 10'000, .max_bytes = 1 << 20};
  if (!submission.record.layout && !ParseFits(submission.payload.bytes, small).ok()) return;
  const auto frames = DecodeAll(submission.record, submission.payload);
  if (!frames.ok()) return RequireClearError(frames.status(), ToUtf8(submission.record.name()));
  for (const RawFrame& frame : *frames) RequireSoundFrame(frame);
}

void RequireAsSent(const Submission& submission, const SentFrame& sent) {
  const FrameRecord& record = submission.record;
  NIGHTJAR_REQUIRE(AsText(submission.payload.bytes.bytes) == sent.bytes);
  NIGHTJAR_REQUIRE(record.id == sent.header.id() && record.path == sent.header.path());
  NIGHTJAR_REQUIRE(record.workspace == sent.settings.workspace());
  NIGHTJAR_REQUIRE(record.settings->recipe == sent.settings.recipe());
  NIGHTJAR_REQUIRE(record.layout.has_value() == sent.header.has_raw());
  std::string cards;
  for (std::string card : sent.header.raw().cards()) {
    std::replace(card.begin(), card.end(), '\n', ' ');
    cards += card + '\n';
  }
  NIGHTJAR_REQUIRE(submission.payload.cards == cards);
  NIGHTJAR_REQUIRE(record.AwaitChecksum() == Checksum(AsBytes(sent.bytes)).Finish(cards));
}

grpc::ByteBuffer InSlices(const WireMessage& message) {
  std::vector<grpc::Slice> slices;
  for (std::size_t at = 0; at < message.bytes.size(); at += message.slice_size)
    slices.emplace_back(message.bytes.data() + at, std::min(message.slice_size, message.bytes.size() - at));
  return {slices.data(), slices.size()};
}

struct Served {
  absl::Status status;
  std::vector<Submission> taken;
  std::map<std::uint64_t, v1::FrameAnswer> answers;  // by sequence
};

Served Serve(const std::vector<WireMessage>& messages, bool borrows) {
  Served served;
  std::size_t next = 0;
  const SubmitCall call = {
      .read =
          [&](grpc::ByteBuffer* buffer) {
            if (next == messages.size()) return false;
            *buffer = InSlices(messages[next++]);
            return true;
          },
      .write =
          [&](const v1::SubmitResponse& response) {
            // A client loses an answer whose text is not UTF-8.
            NIGHTJAR_REQUIRE(v1::SubmitResponse().ParseFromString(response.SerializeAsString()));
            NIGHTJAR_REQUIRE(served.answers.emplace(response.answer().sequence(), response.answer()).second);
            return true;
          },
      .cancelled = [] { return false; },
      .cancel = [] {}};
  Budget queue(kQueueBytes);
  const SubmitDestination destination = {
      .queue = queue,
      .queue_bytes = kQueueBytes,
      .borrows = borrows,
      .make_settings = [](std::string recipe,
                          std::string instrument) -> absl::StatusOr<std::shared_ptr<const Settings>> {
        if (recipe == "bad") return BadInput("the recipe is bad");
        return std::make_shared<const Settings>(Settings{std::move(recipe), std::move(instrument)});
      },
      .slice = Slice,
      .allocate = [&](std::size_t bytes) -> std::shared_ptr<std::byte> {
        NIGHTJAR_REQUIRE(bytes <= FitsLimits().max_bytes && bytes <= queue.lent());
        if (bytes > kHostBytes) return nullptr;
        const auto memory = std::make_shared<std::vector<std::byte>>(bytes);
        return {memory, memory->data()};
      },
      .submit =
          [&](Submission submission, const std::shared_ptr<Receipt>& receipt) {
            receipt->ExpectParts(1);
            receipt->Give(0, {ViewOf(submission.record, {})});
            served.taken.push_back(std::move(submission));
          },
      .refuse =
          [](const FrameRecord& record, const absl::Status& cause, Receipt& receipt) {
            receipt.ExpectParts(1);
            receipt.Give(0, Refusal(record, cause));
          }};
  served.status = ServeSubmit(call, destination);
  NIGHTJAR_REQUIRE(queue.lent() == 0);
  return served;
}

}  // namespace

void CheckAssembly(std::string_view input) {
  const google::protobuf::LogSilencer quiet;  // about text that is not UTF-8
  const std::vector<WireMessage> messages = MessagesOf(input);
  std::vector<SentFrame> sent;
  const bool well_formed = ReadPlainly(messages, sent);
  const Served served = Serve(messages, input.size() % 2 == 1);

  NIGHTJAR_REQUIRE(served.status.ok() == well_formed);
  if (!well_formed) RequireClearError(served.status, "");
  NIGHTJAR_REQUIRE(served.answers.size() == sent.size());
  std::size_t taken = 0;
  for (std::size_t sequence = 0; sequence < sent.size(); ++sequence) {
    const v1::FrameAnswer& answer = served.answers.at(sequence);
    NIGHTJAR_REQUIRE((answer.error_code() == 0) == MustBeTaken(sent[sequence]));
    if (answer.error_code() == 0) {
      RequireAsSent(served.taken.at(taken), sent[sequence]);
      RequireDecodes(served.taken[taken++]);
    } else {
      NIGHTJAR_REQUIRE(answer.result().status() == v1::FRAME_STATUS_FAILED &&
                       !answer.result().reason().empty());
    }
  }
  NIGHTJAR_REQUIRE(taken == served.taken.size());
}

}  // namespace nightjar::fuzz
