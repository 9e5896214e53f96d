#include "client/library/submitter.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <bit>
#include <condition_variable>
#include <map>
#include <optional>
#include <thread>

#include "client/library/client.h"
#include "client/library/internal/frame_memory.h"
#include "client/library/internal/submit_stream.h"
#include "nightjar/v1/reducer.grpc.pb.h"

namespace nightjar::client {
namespace {

// Sharing a piece costs a call and a descriptor, which small frames do not repay.
constexpr std::size_t kSmallestShared = 256 << 10;
constexpr std::size_t kMostUnsettled = 128;

// Ends the retries of a stream that broke while nothing was owed. That is no outage: the next frame opens
// another.
const absl::Status kIdle = absl::AbortedError("the stream ended while idle");

bool IsUtf8(const std::string& text) {
  return google::protobuf::internal::IsStructurallyValidUTF8(text);
}

// Protobuf drops a whole message for one byte that is not UTF-8, and file names may hold any.
void Sanitise(std::string& text) {
  if (IsUtf8(text)) return;
  std::string from_latin1;
  for (const unsigned char c : text) {
    if (c >= 0x80) from_latin1 += static_cast<char>(0xc0 | c >> 6);
    from_latin1 += static_cast<char>(c >= 0x80 ? 0x80 | (c & 0x3f) : c);
  }
  text = std::move(from_latin1);
}

}  // namespace

// The caller's thread queues frames. The sender's thread opens one stream after another and writes to it,
// and each stream has a thread that reads it.
class Submitter::State {
 public:
  State(std::shared_ptr<Connection> connection, SubmitOptions options)
      : connection_(std::move(connection)),
        options_(std::move(options)),
        may_share_(options_.shared_memory),
        sender_([this](const std::stop_token& stop) { Send(stop); }) {}

  absl::StatusOr<std::shared_ptr<Piece>> TakeMemory(std::size_t size) {
    if (absl::Status status = WaitForRoom(size); !status.ok()) return status;
    return memory_->Take(size, WouldShare(size));
  }

  absl::Status Submit(Frame frame) {
    const std::size_t size = frame.bytes.size();
    if (absl::Status status = WaitForRoom(size); !status.ok()) return status;
    std::shared_ptr<Piece> piece = memory_->Find(frame.bytes);
    if (!frame.owner || (!piece && WouldShare(size))) {
      auto taken = memory_->Take(size, WouldShare(size));
      if (!taken.ok()) return taken.status();
      piece = *std::move(taken);
      InParts(size, [&](std::size_t offset, std::size_t end) {
        std::copy(frame.bytes.data() + offset, frame.bytes.data() + end, piece->bytes().data() + offset);
      });
      frame.bytes = piece->bytes().first(size);
      frame.owner = piece;
    }
    frame.header.set_size(size);
    frame.header.clear_shared();
    Sanitise(*frame.header.mutable_id());
    Sanitise(*frame.header.mutable_path());
    Sanitise(*frame.header.mutable_detector());

    const std::lock_guard lock(mutex_);
    unsettled_[statistics_.submitted++] = std::make_shared<Entry>(Entry{std::move(frame), std::move(piece)});
    unsettled_bytes_ += size;
    for_sender_.notify_one();
    return absl::OkStatus();
  }

  bool WaitUnlessAway(std::size_t size) {
    std::unique_lock lock(mutex_);
    for_caller_.wait(lock, [&] { return away_ || NeedNotWait(size); });
    return NeedNotWait(size);
  }

  absl::Status Flush() {
    std::unique_lock lock(mutex_);
    for_caller_.wait(lock, [&] { return !failure_.ok() || unsettled_.empty(); });
    return unsettled_.empty() ? absl::OkStatus() : failure_;
  }

  absl::Status status() const {
    const std::lock_guard lock(mutex_);
    return failure_;
  }

  Statistics statistics() const {
    const std::lock_guard lock(mutex_);
    return statistics_;
  }

 private:
  struct Entry {
    Frame frame;
    std::shared_ptr<Piece> piece;           // null unless the bytes are in one
    std::optional<v1::FrameAnswer> answer;  // the reader's alone
    bool turned_away = false;               // since it was last sent; under `mutex_`
  };

  // What the two threads of one stream share, under `mutex_`.
  struct StreamState {
    std::map<std::uint64_t, std::uint64_t> numbers;  // of the unsettled frames, by sequence in the stream
    bool ended = false;
    absl::Status send_again;  // why the daemon wants a frame again later
  };

  bool WouldShare(std::size_t size) const { return may_share_ && size >= kSmallestShared; }

  // Under `mutex_`.
  bool NeedNotWait(std::size_t size) const {
    return !failure_.ok() || unsettled_.empty() ||
           (std::cmp_less(statistics_.submitted - statistics_.answered, options_.frames_in_flight) &&
            unsettled_bytes_ + size <= options_.bytes_in_flight && unsettled_.size() < kMostUnsettled);
  }

  absl::Status WaitForRoom(std::size_t size) {
    std::unique_lock lock(mutex_);
    for_caller_.wait(lock, [&] { return NeedNotWait(size); });
    return failure_;
  }

  void Send(const std::stop_token& stop) {
    absl::Status status;
    do {
      Retry retry(*connection_, stop);
      status = retry.Run([&](Attempt& attempt) { return RunStream(attempt, retry); });
    } while (status == kIdle && WaitForFrame(stop));
    const std::lock_guard lock(mutex_);
    failure_ = status;
    for_caller_.notify_all();
  }

  bool WaitForFrame(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    return for_sender_.wait(lock, stop, [&] { return !unsettled_.empty(); });
  }

  // HAProxy's refusal of a stream is lost in the reset that follows it. That of a plain call arrives.
  absl::Status AskWhyCut(const absl::Status& cut, const std::stop_token& stop) {
    Attempt attempt(*connection_, stop);
    attempt.context.set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(5));
    v1::GetStatusResponse unused;
    const absl::Status answer =
        FromGrpc(v1::Reducer::Stub(attempt.channel).GetStatus(&attempt.context, {}, &unused));
    return absl::IsFailedPrecondition(answer) || absl::IsUnavailable(answer) ? answer : cut;
  }

  absl::Status RunStream(Attempt& attempt, Retry& retry) {
    const std::stop_token stop = attempt.cancellation();
    SubmitStream stream(attempt);
    StreamState state;
    std::jthread reader([&] { ReadAnswers(stream, state, attempt, retry); });
    if (stream.WriteSettings(options_.settings)) WriteFrames(stream, state, stop);
    stream.CloseWriting();
    reader.join();

    absl::Status status = stream.Finish();
    // Once HAProxy has dropped a stream's data, a later stream on that connection can stall for good.
    if (!status.ok()) connection_->Abandon(attempt.channel);
    if (absl::IsCancelled(status) && !stop.stop_requested()) status = AskWhyCut(status, stop);
    status.Update(state.send_again);
    const std::lock_guard lock(mutex_);
    away_ = !unsettled_.empty();
    for_caller_.notify_all();
    if (away_) return status.ok() ? absl::UnavailableError("it ended the stream") : status;
    return status.ok() || absl::IsUnavailable(status) || absl::IsCancelled(status) ? kIdle : status;
  }

  void WriteFrames(SubmitStream& stream, StreamState& state, const std::stop_token& stop) {
    std::uint64_t next = 0;
    for (std::uint64_t sequence = 0;; ++sequence) {
      std::unique_lock lock(mutex_);
      const auto over = [&] { return state.ended || !state.send_again.ok(); };
      for_sender_.wait(lock, [&] { return over() || unsettled_.lower_bound(next) != unsettled_.end(); });
      if (over()) return;
      const auto [number, entry] = *unsettled_.lower_bound(next);
      state.numbers[sequence] = number;
      next = number + 1;
      const bool turned_away = std::exchange(entry->turned_away, false);
      lock.unlock();

      // A proxy may now lead to another daemon than the one that has the memory.
      if (turned_away && entry->piece) entry->piece->Withdraw();
      const bool shared = entry->piece && EnsureShared(*entry->piece, stop);
      lock.lock();
      ++(shared ? statistics_.shared : statistics_.chunked);
      lock.unlock();
      if (!(shared ? stream.WriteShared(entry->frame, entry->piece->token())
                   : stream.WriteChunks(entry->frame)))
        return;
    }
  }

  bool EnsureShared(Piece& piece, const std::stop_token& stop) {
    if (piece.IsShared()) return true;
    if (!may_share_ || !piece.shareable()) return false;
    const auto offer = AskToShareMemory(*connection_, stop);
    if (absl::IsUnimplemented(offer.status())) may_share_ = false;
    if (!offer.ok() || piece.bytes().size() > offer->max_size()) return false;
    const absl::Status status = piece.Share(offer->socket_name(), offer->token());
    if (absl::IsNotFound(status)) may_share_ = false;
    return status.ok();
  }

  void ReadAnswers(SubmitStream& stream, StreamState& state, Attempt& attempt, Retry& retry) {
    v1::SubmitResponse response;
    while (stream.Read(response)) {
      connection_->NoteAnswer();
      attempt.NoteAnswer();
      if (Handle(response, state)) retry.Progress();
    }
    const std::lock_guard lock(mutex_);
    state.ended = true;
    for_sender_.notify_one();
  }

  // True when the response settles a frame.
  bool Handle(const v1::SubmitResponse& response, StreamState& state) {
    const bool is_answer = response.has_answer();
    if (!is_answer && !response.has_stored()) return false;
    const v1::Durability durability =
        is_answer ? response.answer().durability() : response.stored().durability();
    const bool turned_away =
        response.answer().error_code() == static_cast<int>(absl::StatusCode::kUnavailable);

    std::unique_lock lock(mutex_);
    statistics_.unstored += durability == v1::DURABILITY_FAILED;
    const auto sent =
        state.numbers.find(is_answer ? response.answer().sequence() : response.stored().sequence());
    if (sent == state.numbers.end()) return false;
    const std::uint64_t number = sent->second;
    std::shared_ptr<Entry> entry = unsettled_.at(number);
    if (turned_away || durability == v1::DURABILITY_FAILED) {
      const std::string& reason =
          is_answer ? response.answer().result().reason() : response.stored().reason();
      state.send_again =
          absl::UnavailableError("it could not keep " + entry->frame.header.id() + ": " + reason);
      for_sender_.notify_one();
    }
    entry->turned_away = turned_away;
    if (turned_away) return false;
    const bool first_answer = is_answer && !entry->answer;
    const bool settled = durability == v1::DURABILITY_DURABLE || durability == v1::DURABILITY_NOT_KEPT ||
                         (durability == v1::DURABILITY_PENDING && !options_.await_durability);

    lock.unlock();
    if (is_answer || !entry->answer) entry->answer = response.answer();
    entry->answer->set_sequence(number);
    entry->answer->set_durability(durability);
    if (first_answer && options_.on_answer) options_.on_answer(*entry->answer);
    if (settled && options_.on_settled) options_.on_settled(*entry->answer);
    lock.lock();

    statistics_.answered += first_answer;
    if (settled) {
      ++statistics_.settled;
      away_ = false;
      unsettled_bytes_ -= entry->frame.bytes.size();
      state.numbers.erase(sent);
      unsettled_.erase(number);
      entry.reset();  // frees the memory before the caller asks for more
    }
    for_caller_.notify_all();
    return settled;
  }

  const std::shared_ptr<Connection> connection_;
  const SubmitOptions options_;
  const std::shared_ptr<FrameMemory> memory_ = std::make_shared<FrameMemory>();
  std::atomic<bool> may_share_;

  mutable std::mutex mutex_;
  std::condition_variable for_caller_;
  std::condition_variable_any for_sender_;
  std::map<std::uint64_t, std::shared_ptr<Entry>> unsettled_;  // by number, in order of submission
  std::size_t unsettled_bytes_ = 0;
  Statistics statistics_;
  absl::Status failure_;
  bool away_ = false;  // from a stream that broke with frames owed, until one is settled

  std::jthread sender_;  // last, so that it stops before the rest goes
};

Submitter::Submitter(const Client& client, SubmitOptions options)
    : state_(std::make_unique<State>(client.connection_, std::move(options))) {}

Submitter::~Submitter() = default;

absl::Status Submitter::Submit(Frame frame) {
  return state_->Submit(std::move(frame));
}

bool Submitter::WaitUnlessAway(std::size_t size) {
  return state_->WaitUnlessAway(size);
}

absl::Status Submitter::Flush() {
  return state_->Flush();
}

absl::Status Submitter::status() const {
  return state_->status();
}

Submitter::Statistics Submitter::statistics() const {
  return state_->statistics();
}

absl::StatusOr<Buffer> Submitter::Allocate(std::size_t size) {
  const auto piece = state_->TakeMemory(size);
  if (!piece.ok()) return piece.status();
  return Buffer{(*piece)->bytes().first(size), *piece};
}

absl::StatusOr<Frame> Submitter::ReadFile(const std::filesystem::path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  struct stat about {};
  if (!file || fstat(file.get(), &about) != 0) return ErrorOfErrno(path);
  if (!S_ISREG(about.st_mode)) return absl::InvalidArgumentError(path.string() + ": not a regular file");
  const absl::StatusOr<Buffer> buffer = Allocate(about.st_size);
  if (!buffer.ok()) return buffer.status();
  std::atomic<int> error = 0;
  InParts(buffer->bytes.size(), [&](std::size_t offset, std::size_t end) {
    while (offset < end && error == 0) {
      const ssize_t count =
          pread(file.get(), buffer->bytes.data() + offset, end - offset, static_cast<off_t>(offset));
      if (count > 0) offset += count;
      if (count == 0 || (count < 0 && errno != EINTR)) error = count == 0 ? ENODATA : errno;
    }
  });
  if (error == ENODATA) return absl::DataLossError(path.string() + ": it shrank while it was read");
  errno = error;
  if (error != 0) return ErrorOfErrno(path);
  Frame frame = FitsFrame(path, buffer->bytes, buffer->owner);
  frame.header.set_path(path);
  return frame;
}

Frame FitsFrame(std::string id, std::span<const std::byte> bytes, std::shared_ptr<const void> owner) {
  Frame frame{{}, bytes, std::move(owner)};
  frame.header.set_id(std::move(id));
  return frame;
}

Frame PixelFrame(std::string id, v1::PixelType type, int width, int height,
                 const std::vector<std::string>& cards, std::span<const std::byte> pixels,
                 std::shared_ptr<const void> owner) {
  Frame frame = FitsFrame(std::move(id), pixels, std::move(owner));
  v1::RawPixels& raw = *frame.header.mutable_raw();
  raw.set_type(type);
  raw.set_width(width);
  raw.set_height(height);
  raw.set_big_endian(std::endian::native == std::endian::big);
  raw.mutable_cards()->Add(cards.begin(), cards.end());
  return frame;
}

}  // namespace nightjar::client
