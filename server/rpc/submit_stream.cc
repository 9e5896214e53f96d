// A stream has three threads, so that each costs the others nothing: the reader takes messages from gRPC,
// the assembler copies, sums and parses them, and the writer sends the answers.
#include "server/rpc/submit_stream.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>
#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/proto_buffer_reader.h>

#include <cstring>
#include <future>
#include <thread>

#include "pipeline/base/bytes.h"
#include "pipeline/base/status.h"
#include "pipeline/fits/text.h"
#include "pipeline/formats/image_file.h"
#include "server/base/log.h"
#include "server/rpc/messages.h"
#include "server/rpc/submit_destination.h"
#include "server/storage/checksum.h"

namespace nightjar {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMostUnsettled = 32;  // frames of one stream
constexpr std::size_t kStreamsToFillQueue = 4;
// From this size on, a file gets no memory until its first header is known to be within the limits.
constexpr std::size_t kLongFile = 64 << 20;
// A client that stalls in the middle of a frame holds memory that others may be waiting for.
constexpr std::chrono::seconds kLongestStall{60};

// A request with its data left where gRPC received it.
struct Message {
  v1::SubmitRequest request;  // without the data
  std::vector<grpc::Slice> slices;
  std::size_t data_offset = 0, data_size = 0;  // within the slices
};

void CopyOut(const std::vector<grpc::Slice>& slices, std::size_t skip, std::size_t left, std::byte* to) {
  for (const grpc::Slice& slice : slices) {
    const std::size_t skipped = std::min(skip, slice.size()), count = std::min(left, slice.size() - skipped);
    if (count > 0) std::memcpy(to, slice.begin() + skipped, count);
    skip -= skipped;
    left -= count;
    to += count;
  }
}

// Only finds the data. All that lies around it goes to Protobuf's own parser, which is the stricter.
bool Parse(grpc::ByteBuffer& buffer, Message* message) {
  using Wire = google::protobuf::internal::WireFormatLite;
  constexpr auto kDataTag =
      Wire::MakeTag(v1::SubmitRequest::kDataFieldNumber, Wire::WIRETYPE_LENGTH_DELIMITED);
  constexpr int kLongestVarint = 5;  // bytes, of a tag or a length
  if (!buffer.Dump(&message->slices).ok()) return false;
  grpc::ProtoBufferReader reader(&buffer);
  google::protobuf::io::CodedInputStream input(&reader);
  std::vector<std::byte> around;
  const auto keep_up_to = [&](std::size_t end) {
    const std::size_t begin = message->data_offset + message->data_size, size = end - begin;
    around.resize(around.size() + size);
    if (size > 0) CopyOut(message->slices, begin, size, &around[around.size() - size]);
  };
  for (int start = 0; const std::uint32_t tag = input.ReadTag(); start = input.CurrentPosition()) {
    if (tag != kDataTag) {
      if (!Wire::SkipField(&input, tag)) return false;
      continue;
    }
    keep_up_to(start);
    const int after_tag = input.CurrentPosition();
    int size = 0;
    if (!input.ReadVarintSizeAsInt(&size)) return false;
    if (std::max(after_tag - start, input.CurrentPosition() - after_tag) > kLongestVarint) return false;
    message->data_offset = input.CurrentPosition();
    message->data_size = size;
    if (!input.Skip(size)) return false;
  }
  keep_up_to(buffer.Length());
  return message->request.ParseFromArray(around.data(), static_cast<int>(around.size()));
}

// The reader makes it, and from then on it is the assembler's.
struct Incoming {
  Submission submission;
  std::shared_ptr<Receipt> receipt;
  std::optional<SharedBytes> shared;
  absl::Status failure;

  std::shared_ptr<std::byte> memory;
  std::optional<Checksum> checksum;
  std::size_t filled = 0;
  // Held while the client's memory is summed, which the answer must wait for.
  const std::shared_ptr<std::mutex> reading = std::make_shared<std::mutex>();
  std::future<void> copied_ahead;  // the assembler waits for it before all else; last, since it uses the rest
};

// A copy, since the client could change its own memory.
SharedBytes BeginningOf(const Incoming& frame, const Message& first) {
  constexpr std::size_t kMostBytes = 256 << 10;
  const Buffer copy(std::min(kMostBytes, frame.shared ? frame.shared->bytes.size() : first.data_size));
  if (frame.shared) {
    std::memcpy(copy.data(), frame.shared->bytes.data(), copy.size());
  } else {
    CopyOut(first.slices, first.data_offset, copy.size(), copy.data());
  }
  return copy.Share();
}

struct Piece {
  std::shared_ptr<Incoming> frame;
  Message message;
  bool last = false;
  Clock::time_point arrived = Clock::now();
};

struct Reply {
  std::uint64_t sequence = 0;
  std::optional<Answer> answer;  // otherwise the notice of `id`
  std::string id;
  absl::Status stored;
  Budget::Loan place;  // among the stream's unsettled frames
  std::shared_ptr<std::mutex> reading;
};

class SubmitStream {
 public:
  SubmitStream(const SubmitCall& call, const SubmitDestination& destination)
      : call_(call), destination_(destination), bytes_(destination.queue_bytes / kStreamsToFillQueue) {}

  absl::Status Run() {
    std::thread assembler([this] { Assemble(); });
    std::thread writer([this] { Write(); });
    absl::Status status = Read();
    EndFrame();
    pieces_.Close();
    assembler.join();
    unsettled_.WaitUntilRepaid(call_.cancelled);
    replies_->Close();
    writer.join();
    return status;
  }

 private:
  absl::Status Read() {
    NIGHTJAR_ASSIGN_OR_RETURN(settings_, destination_.make_settings("", ""));
    for (grpc::ByteBuffer buffer; call_.read(&buffer);) {
      Message message;
      if (!Parse(buffer, &message))
        return BadInput("a message is not a SubmitRequest, or its text is not UTF-8");
      if (message.request.has_settings()) {
        const v1::Settings& given = message.request.settings();
        NIGHTJAR_RETURN_IF_ERROR(CheckName("a workspace", given.workspace()));
        NIGHTJAR_ASSIGN_OR_RETURN(settings_, destination_.make_settings(given.recipe(), given.instrument()));
        workspace_ = given.workspace();
      }
      if (message.request.has_header()) {
        EndFrame();
        if (!BeginFrame(message.request.header())) return absl::CancelledError("the client has gone");
      }
      if (message.data_size > expected_) {
        return BadInput("{} bytes of data came where the headers had announced {}", message.data_size,
                        expected_);
      }
      expected_ -= message.data_size;
      if (frame_ && (message.data_size > 0 || expected_ == 0)) {
        pieces_.Push({frame_, std::move(message), expected_ == 0});
      }
      if (expected_ == 0) frame_.reset();
    }
    return absl::OkStatus();
  }

  // Waits until there is room for the frame, which is the back-pressure. False when the client has gone.
  bool BeginFrame(const v1::FrameHeader& header) {
    const auto frame = std::make_shared<Incoming>();
    FrameRecord& record = frame->submission.record;
    frame->submission.began = Clock::now();
    record.received = absl::Now();
    record.workspace = workspace_;
    record.settings = settings_;
    frame->failure = ReadHeader(header, &frame->submission);
    if (frame->failure.ok() && header.has_shared()) {
      const auto slice = destination_.slice(header.shared().token(), header.shared().offset(), header.size());
      frame->failure = About(record.name(), slice.status());
      if (slice.ok()) frame->shared = *slice;
    }

    const Budget::Loan place = unsettled_.Borrow(1, call_.cancelled);
    if (!place) return false;
    std::vector<Budget::Loan> memory;
    if (frame->failure.ok()) {
      for (Budget* budget : {&bytes_, &destination_.queue}) {
        // The stream's loan is taken first and repaid last, so that it bounds the other at every moment.
        if (!*memory.insert(memory.begin(), budget->Borrow(record.size, call_.cancelled))) return false;
      }
    }
    const std::uint64_t sequence = next_sequence_++;
    frame->receipt = std::make_shared<Receipt>(
        [replies = replies_, sequence, place, reading = frame->reading](Answer answer) {
          replies->Push(
              {.sequence = sequence, .answer = std::move(answer), .place = place, .reading = reading});
        },
        [replies = replies_, sequence, place, id = record.id](const absl::Status& stored) {
          replies->Push({.sequence = sequence, .id = id, .stored = stored, .place = place});
        },
        std::move(memory));

    expected_ = header.has_shared() ? 0 : header.size();
    if (frame->failure.ok()) {
      frame_ = frame;
      if (expected_ > 0) pieces_.Push({frame});  // so that the assembler has its memory ready, and times it
      // A batch needs fresh memory for every frame, which takes longer to get than to fill.
      if (frame->shared && header.deferred()) {
        frame->copied_ahead = std::async(std::launch::async | std::launch::deferred,
                                         [this, incoming = frame.get()] { Append(*incoming, {}); });
      }
    } else {
      destination_.refuse(record, frame->failure, *frame->receipt);  // its data is read and dropped
    }
    return true;
  }

  // Gives up a frame that has not come in full.
  void EndFrame() {
    if (frame_) pieces_.Push({.frame = std::exchange(frame_, nullptr), .last = true});
    expected_ = 0;
  }

  void Assemble() {
    NameThisThread("assembler");
    Clock::time_point give_up = Clock::time_point::max();  // on the rest of a frame
    for (std::deque<Piece> batch; pieces_.Take(&batch, 5s);) {
      for (; !batch.empty(); batch.pop_front()) {
        Piece& piece = batch.front();
        if (piece.frame->copied_ahead.valid()) piece.frame->copied_ahead.get();
        Append(*piece.frame, piece.message);
        if (piece.last) Complete(*piece.frame, piece.arrived);
        give_up = piece.last ? Clock::time_point::max() : Clock::now() + kLongestStall;
      }
      if (Clock::now() > give_up) {
        Log(LogLevel::kWarning, "a client sent nothing for {} s in the middle of a frame",
            kLongestStall.count());
        give_up = Clock::time_point::max();
        call_.cancel();
      }
    }
  }

  void Append(Incoming& frame, const Message& message) const {
    Submission& submission = frame.submission;
    const std::size_t size = submission.record.size;
    if (!frame.failure.ok()) return;
    // FITS is always copied, because a header that changed after it was checked could mislead the parser.
    submission.borrowed = frame.shared && submission.record.layout && destination_.borrows;
    if (submission.borrowed) {
      submission.payload.bytes = *frame.shared;
    } else if (!frame.memory) {
      if (size >= kLongFile && !submission.record.layout) {
        if (!frame.shared && message.data_size == 0) return;
        frame.failure = About(submission.record.name(), CheckLimitsOfBeginning(BeginningOf(frame, message)));
        if (!frame.failure.ok()) return;
      }
      frame.memory = destination_.allocate(size);
      if (!frame.memory) {
        frame.failure =
            absl::UnavailableError(submission.record.name() + ": the host has no memory for it now");
        return;
      }
      submission.payload.bytes = {frame.memory, {frame.memory.get(), size}};
      if (frame.shared) CopyInParallel(frame.shared->bytes, frame.memory.get());
    }
    if (!frame.checksum) frame.checksum.emplace(submission.payload.bytes.bytes);
    if (frame.shared) frame.filled = size;
    if (submission.borrowed) return;

    CopyOut(message.slices, message.data_offset, message.data_size, frame.memory.get() + frame.filled);
    frame.filled += message.data_size;
    frame.checksum->Advance(frame.filled);
  }

  void Complete(Incoming& frame, Clock::time_point arrived) {
    Submission& submission = frame.submission;
    FrameRecord& record = submission.record;
    if (frame.failure.ok() && frame.filled < record.size) {
      const std::string cause =
          fmt::format("{}: it is truncated: {} of {} bytes came", record.name(), frame.filled, record.size);
      // A client whose call broke will send the frame again.
      frame.failure = call_.cancelled() ? absl::UnavailableError(cause) : absl::InvalidArgumentError(cause);
    }
    if (!frame.failure.ok()) return destination_.refuse(record, frame.failure, *frame.receipt);
    submission.received = arrived;
    if (!submission.borrowed) {
      record.checksum = std::move(*frame.checksum).Finish(submission.payload.cards);
      return destination_.submit(std::move(submission), frame.receipt);
    }
    // Whoever needs the sum first takes it, and lets go of the client's memory.
    const std::shared_future<std::uint64_t> checksum =
        std::async(std::launch::deferred, [held = submission.payload]() mutable {
          const Payload payload = std::move(held);
          return Checksum(payload.bytes.bytes).Finish(payload.cards);
        });
    record.late_checksum = checksum;
    const std::lock_guard still_reading(*frame.reading);
    destination_.submit(std::move(submission), frame.receipt);
    checksum.wait();
  }

  void Write() {
    NameThisThread("answers");
    bool open = true;
    for (std::deque<Reply> batch; replies_->Take(&batch);) {
      for (; !batch.empty(); batch.pop_front()) {
        const Reply& reply = batch.front();
        v1::SubmitResponse response;
        if (reply.answer) {
          const std::lock_guard summed(*reply.reading);
          Fill(*reply.answer, response.mutable_answer());
          response.mutable_answer()->set_sequence(reply.sequence);
        } else {
          v1::FrameStored* stored = response.mutable_stored();
          stored->set_sequence(reply.sequence);
          stored->set_id(reply.id);
          stored->set_durability(reply.stored.ok() ? v1::DURABILITY_DURABLE : v1::DURABILITY_FAILED);
          stored->set_reason(ToUtf8(MessageOf(reply.stored)));
        }
        open = open && call_.write(response);
      }
    }
  }

  const SubmitCall& call_;
  const SubmitDestination& destination_;
  Budget unsettled_{kMostUnsettled}, bytes_;
  Channel<Piece> pieces_;
  // Workers may still answer after a cancelled call has ended.
  const std::shared_ptr<Channel<Reply>> replies_ = std::make_shared<Channel<Reply>>();

  // The reader's.
  std::string workspace_;
  std::shared_ptr<const Settings> settings_;
  std::shared_ptr<Incoming> frame_;  // null while the data of a refused frame goes by
  std::uint64_t expected_ = 0, next_sequence_ = 0;
};

}  // namespace

absl::Status ServeSubmit(const SubmitCall& call, const SubmitDestination& destination) {
  return SubmitStream(call, destination).Run();
}

}  // namespace nightjar
