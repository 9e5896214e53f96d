#include "client/library/internal/frame_memory.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <algorithm>
#include <thread>

#include "client/library/internal/link_socket.h"

namespace nightjar::client {
namespace {

// Frames whose headers differ by a few blocks then fit the same piece.
constexpr std::size_t kGranule = 128 << 10;

Descriptor SealedMemory(std::size_t size) {
  Descriptor memory(memfd_create("nightjar-frame", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  const bool made = memory && ftruncate(memory.get(), static_cast<off_t>(size)) == 0 &&
                    fcntl(memory.get(), F_ADD_SEALS, F_SEAL_SHRINK) == 0;
  return made ? std::move(memory) : Descriptor();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Piece>> Piece::Make(std::size_t size, bool shareable) {
  size = (size / kGranule + 1) * kGranule;
  Descriptor memory = shareable ? SealedMemory(size) : Descriptor();
  // Populating takes all the pages in one call, where first use would take a fault for each.
  const int flags = MAP_POPULATE | (memory ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS);
  void* address = mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, memory.get(), 0);
  if (address == MAP_FAILED) return ErrorOfErrno("memory for a frame of " + std::to_string(size) + " bytes");
  return std::unique_ptr<Piece>(new Piece(std::move(memory), {static_cast<std::byte*>(address), size}));
}

Piece::~Piece() {
  munmap(bytes_.data(), bytes_.size());
}

absl::Status Piece::Share(const std::string& socket_name, const std::string& token) {
  socket_ = Descriptor();
  Descriptor link = ConnectLink(socket_name);
  if (!link) return absl::NotFoundError("the daemon is not on this host");
  char reply[256];
  const ssize_t size = SendOnLink(link, token, memory_) ? recv(link.get(), reply, sizeof reply, 0) : -1;
  if (size < 0) return ErrorOfErrno("sharing memory");
  if (std::string_view(reply, size) != "ok") return absl::FailedPreconditionError(std::string(reply, size));
  socket_ = std::move(link);
  token_ = token;
  return absl::OkStatus();
}

bool Piece::IsShared() const {
  pollfd watched{.fd = socket_.get(), .events = POLLIN};
  return socket_ && poll(&watched, 1, 0) == 0;
}

absl::StatusOr<std::shared_ptr<Piece>> FrameMemory::Take(std::size_t size, bool shareable) {
  std::unique_ptr<Piece> piece;
  {
    const std::lock_guard lock(mutex_);
    std::erase_if(free_, [&](const auto& spare) { return spare->bytes().size() < size; });
    if (!free_.empty()) {
      piece = std::move(free_.back());  // the one most likely to be in the cache
      free_.pop_back();
    }
  }
  if (!piece) {
    auto made = Piece::Make(size, shareable);
    if (!made.ok()) return made.status();
    piece = *std::move(made);
  }
  std::shared_ptr<Piece> lent(piece.release(), [self = shared_from_this()](Piece* returned) mutable {
    // A weak pointer in `out_` keeps this function alive, which must not keep the pool alive in turn.
    const std::shared_ptr<FrameMemory> pool = std::move(self);
    const std::lock_guard lock(pool->mutex_);
    pool->free_.emplace_back(returned);
  });
  const std::lock_guard lock(mutex_);
  std::erase_if(out_, [](const auto& weak) { return weak.expired(); });
  out_.push_back(lent);
  return lent;
}

std::shared_ptr<Piece> FrameMemory::Find(std::span<const std::byte> bytes) {
  std::vector<std::weak_ptr<Piece>> out;
  {
    // A piece may come back while it is looked at, and that takes the lock.
    const std::lock_guard lock(mutex_);
    out = out_;
  }
  for (const auto& weak : out) {
    std::shared_ptr<Piece> piece = weak.lock();
    if (piece && piece->bytes().data() == bytes.data() && bytes.size() <= piece->bytes().size()) return piece;
  }
  return nullptr;
}

void InParts(std::size_t size, const std::function<void(std::size_t, std::size_t)>& copy) {
  // One core copies about 8 GB/s, and starting a thread costs what 400 kB does.
  static const std::size_t most_threads = std::clamp(std::thread::hardware_concurrency() / 4, 1u, 4u);
  const std::size_t threads = std::clamp<std::size_t>(size >> 21, 1, most_threads);
  std::vector<std::jthread> helpers;
  for (std::size_t i = 1; i < threads; ++i)
    helpers.emplace_back(copy, size * i / threads, size * (i + 1) / threads);
  copy(0, size / threads);
}

}  // namespace nightjar::client
