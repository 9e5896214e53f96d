#include "server/rpc/shared_memory.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <array>
#include <cstring>
#include <vector>

#include "pipeline/base/status.h"

namespace nightjar {
namespace {

constexpr std::chrono::seconds kOfferLasts{10};
constexpr std::size_t kMostPieces = 4096;
constexpr std::size_t kAlignment = 64;

// Gives the packet's text, and in `passed` the descriptor that came with it.
std::string Receive(const Descriptor& socket, Descriptor* passed) {
  std::array<char, 128> text;
  alignas(cmsghdr) std::array<char, CMSG_LEN(sizeof(int))> control;  // the kernel closes any that do not fit
  iovec buffer = {text.data(), text.size()};
  msghdr message = {
      .msg_iov = &buffer, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
  const ssize_t size = recvmsg(socket.get(), &message, MSG_CMSG_CLOEXEC | MSG_DONTWAIT);
  if (size < 0) return {};
  const cmsghdr* header = CMSG_FIRSTHDR(&message);
  if (header && header->cmsg_type == SCM_RIGHTS && header->cmsg_len == control.size()) {
    int number = -1;
    std::memcpy(&number, CMSG_DATA(header), sizeof number);
    *passed = Descriptor(number);
  }
  return {text.data(), static_cast<std::size_t>(size)};
}

}  // namespace

absl::StatusOr<std::unique_ptr<SharedMemoryHub>> SharedMemoryHub::Start(Pinner pin) {
  std::unique_ptr<SharedMemoryHub> hub(new SharedMemoryHub());
  hub->pin_ = std::move(pin);
  hub->socket_name_ = "nightjar-" + RandomHex(16);
  hub->stop_ = Descriptor(eventfd(0, EFD_CLOEXEC));
  hub->listener_ = Descriptor(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  sockaddr_un address = {.sun_family = AF_UNIX};
  const std::size_t length = offsetof(sockaddr_un, sun_path) + 1 +
                             hub->socket_name_.copy(address.sun_path + 1, sizeof address.sun_path - 1);
  if (!hub->stop_ || !hub->listener_ ||
      bind(hub->listener_.get(), reinterpret_cast<const sockaddr*>(&address), length) != 0 ||
      listen(hub->listener_.get(), SOMAXCONN) != 0) {
    return SystemError("the socket for shared memory");
  }
  hub->thread_ = std::thread([self = hub.get()] { self->Serve(); });
  return hub;
}

SharedMemoryHub::~SharedMemoryHub() {
  if (!thread_.joinable()) return;
  eventfd_write(stop_.get(), 1);
  thread_.join();
}

absl::StatusOr<std::string> SharedMemoryHub::NewToken() {
  std::lock_guard lock(mutex_);
  std::erase_if(offers_, [now = Clock::now()](const auto& offer) { return offer.second < now; });
  if (offers_.size() + pieces_.size() >= kMostPieces) {
    return absl::ResourceExhaustedError(
        fmt::format("the daemon has its limit of {} pieces of shared memory", kMostPieces));
  }
  return offers_.emplace(RandomHex(16), Clock::now() + kOfferLasts).first->first;
}

absl::StatusOr<SharedBytes> SharedMemoryHub::Slice(const std::string& token, std::uint64_t offset,
                                                   std::uint64_t size) const {
  std::lock_guard lock(mutex_);
  const auto piece = pieces_.find(token);
  if (piece == pieces_.end()) return absl::UnavailableError("its shared memory is unknown: share it again");
  const std::size_t whole = piece->second.bytes.size();
  if (offset % kAlignment != 0) return BadInput("its offset is not a multiple of {}", kAlignment);
  if (offset > whole || size > whole - offset)
    return BadInput("it reaches past the end of its shared memory");
  // An owner of its own is how a device tells this frame from the last one at the same address.
  return SharedBytes{std::make_shared<SharedBytes>(piece->second), piece->second.bytes.subspan(offset, size)};
}

std::pair<std::string, std::shared_ptr<ProductLink>> SharedMemoryHub::NewLink(std::size_t most_pieces) {
  const auto link = std::make_shared<ProductLink>(most_pieces, for_products_);
  std::lock_guard lock(mutex_);
  std::erase_if(links_, [](const auto& waiting) { return waiting.second.expired(); });
  return {links_.emplace(RandomHex(16), link).first->first, link};
}

std::shared_ptr<ProductLink> SharedMemoryHub::TakeLink(const std::string& token) {
  std::lock_guard lock(mutex_);
  const auto waiting = links_.extract(token);
  return waiting ? waiting.mapped().lock() : nullptr;
}

absl::Status SharedMemoryHub::Take(const std::string& token, const Descriptor& memory) {
  {
    std::lock_guard lock(mutex_);
    const auto offer = offers_.extract(token);
    if (!offer || offer.mapped() < Clock::now()) return BadInput("the token is unknown or has expired");
  }
  // Memory that shrank under the mapping would kill the daemon with SIGBUS.
  const int seals = fcntl(memory.get(), F_GET_SEALS);
  struct stat status = {};
  if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(memory.get(), &status) != 0) {
    return BadInput("the memory is not a memfd sealed with F_SEAL_SHRINK");
  }
  const auto size = static_cast<std::size_t>(status.st_size);
  if (size == 0 || size > kLargestPiece) return BadInput("the memory must have 1 to {} bytes", kLargestPiece);
  const Budget::Loan loan = mapped_.TryBorrow(size);
  if (!loan) return BadInput("the daemon has its limit of {} bytes of shared memory", 4 * kLargestPiece);
  // Nothing writes to it, but a GPU's driver pins only writable pages.
  void* address = mmap(nullptr, size, pin_ ? PROT_READ | PROT_WRITE : PROT_READ, MAP_SHARED | MAP_POPULATE,
                       memory.get(), 0);
  if (address == MAP_FAILED) return SystemError("the memory cannot be mapped");

  const std::span bytes(static_cast<const std::byte*>(address), size);
  std::shared_ptr<void> owner(address, [size, loan, pinned = pin_ ? pin_(bytes) : nullptr](void* at) mutable {
    pinned.reset();
    munmap(at, size);
  });
  std::lock_guard lock(mutex_);
  pieces_[token] = {std::move(owner), bytes};
  return absl::OkStatus();
}

bool SharedMemoryHub::Attend(Connection& connection) {
  if (!connection.token.empty()) {
    std::unique_lock lock(mutex_);
    const auto withdrawn = pieces_.extract(connection.token);
    lock.unlock();  // unpinning is slow
    return false;
  }
  Descriptor memory;
  const std::string token = Receive(connection.socket, &memory);
  if (const std::shared_ptr<ProductLink> link = TakeLink(token)) {
    link->Attach(std::move(connection.socket));
    return false;
  }
  const absl::Status taken = Take(token, memory);
  const std::string reply = taken.ok() ? "ok" : MessageOf(taken);
  send(connection.socket.get(), reply.data(), reply.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  if (taken.ok()) connection.token = token;
  return taken.ok();
}

void SharedMemoryHub::Serve() {
  NameThisThread("shared-memory");
  std::list<Connection> connections;
  for (;;) {
    std::vector<pollfd> watched = {{stop_.get(), POLLIN}, {listener_.get(), POLLIN}};
    for (const Connection& connection : connections) watched.push_back({connection.socket.get(), POLLIN});
    if (poll(watched.data(), watched.size(), connections.empty() ? -1 : 5000) < 0) continue;
    if (watched[0].revents) return;

    auto events = watched.begin() + 2;
    for (auto connection = connections.begin(); connection != connections.end(); ++events) {
      const bool idle = connection->token.empty() && Clock::now() - connection->accepted > kOfferLasts;
      const bool stays = events->revents ? Attend(*connection) : !idle;
      connection = stays ? std::next(connection) : connections.erase(connection);
    }
    if (watched[1].revents) {
      Descriptor accepted(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
      if (!accepted) std::this_thread::sleep_for(kPatience);  // out of descriptors, which may pass
      if (accepted && connections.size() < 2 * kMostPieces) connections.push_back({std::move(accepted)});
    }
  }
}

}  // namespace nightjar
