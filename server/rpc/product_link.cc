#include "server/rpc/product_link.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <cstring>

#include "server/base/clock.h"

namespace nightjar {
namespace {

constexpr std::size_t kMostLinkPieces = 16;
constexpr std::size_t kSmallestLent = 256 << 10;  // bytes; less does not repay the mapping
constexpr std::size_t kRoomToGrow = 128 << 10;    // for a longer header

// `passed` may be empty.
bool SendPacket(int socket, std::uint8_t number, const Descriptor& passed) {
  iovec data = {&number, 1};
  msghdr message = {.msg_iov = &data, .msg_iovlen = 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control = {};
  if (const int descriptor = passed.get(); passed) {
    message.msg_control = control.data(), message.msg_controllen = control.size();
    cmsghdr* rights = CMSG_FIRSTHDR(&message);
    rights->cmsg_level = SOL_SOCKET, rights->cmsg_type = SCM_RIGHTS, rights->cmsg_len = CMSG_LEN(sizeof(int));
    std::memcpy(CMSG_DATA(rights), &descriptor, sizeof descriptor);
  }
  return sendmsg(socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT) == 1;
}

}  // namespace

ProductLink::ProductLink(std::size_t most_pieces, Budget& memory)
    : memory_(memory), pieces_(std::min(most_pieces, kMostLinkPieces)) {}

void ProductLink::Attach(Descriptor socket) {
  std::lock_guard lock(mutex_);
  if (!socket_) socket_ = std::move(socket);
}

int ProductLink::socket() const {
  std::lock_guard lock(mutex_);
  return socket_.get();
}

ProductLink::Piece ProductLink::MakePiece(std::size_t bytes) {
  const std::size_t size = bytes + kRoomToGrow;
  const Budget::Loan loan = memory_.TryBorrow(size);
  if (!loan) return {};
  // Memory that shrank under the mapping would kill the daemon with SIGBUS.
  Descriptor file(memfd_create("nightjar-product", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file || ftruncate(file.get(), static_cast<off_t>(size)) != 0 ||
      fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) != 0)
    return {};
  void* address = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (address == MAP_FAILED) return {};
  return {{static_cast<std::byte*>(address), [size, loan](std::byte* at) { munmap(at, size); }},
          size,
          std::move(file)};
}

bool ProductLink::TakeBackPieces() {
  for (std::uint8_t number = 0;;) {
    const ssize_t size = recv(socket_.get(), &number, 1, MSG_DONTWAIT);
    if (size <= 0) return size < 0 && errno == EAGAIN;
    if (number < pieces_.size()) pieces_[number].taken = false;
  }
}

std::shared_ptr<std::byte> ProductLink::TakeFreePiece(std::size_t bytes) {
  // A new piece costs several times as much as filling one, so there are only as many as the client needs.
  auto piece =
      std::ranges::find_if(pieces_, [&](const Piece& one) { return !one.taken && one.size >= bytes; });
  if (piece == pieces_.end()) {
    piece = std::ranges::find(pieces_, false, &Piece::taken);
    if (piece == pieces_.end()) return nullptr;
    *piece = MakePiece(bytes);
  }
  piece->taken = piece->memory != nullptr;
  return piece->memory;
}

std::shared_ptr<std::byte> ProductLink::Allocate(std::size_t bytes, const std::function<bool()>& abandoned) {
  for (std::unique_lock lock(mutex_); bytes >= kSmallestLent && TakeBackPieces(); lock.lock()) {
    if (std::shared_ptr<std::byte> memory = TakeFreePiece(bytes)) return memory;
    // A client counts on all the pieces that it asked for, and may keep the fewer that could be made.
    if (pieces_.empty() || !std::ranges::all_of(pieces_, &Piece::taken) || abandoned()) break;
    pollfd watched = {socket_.get(), POLLIN};
    lock.unlock();
    poll(&watched, 1, static_cast<int>(kPatience.count()));
  }
  return nullptr;
}

bool ProductLink::Lend(const std::byte* start) {
  std::lock_guard lock(mutex_);
  const auto piece = std::ranges::find(pieces_, start, [](const Piece& one) { return one.memory.get(); });
  if (piece == pieces_.end()) return false;
  const bool lent =
      SendPacket(socket_.get(), static_cast<std::uint8_t>(piece - pieces_.begin()), piece->unsent);
  piece->unsent = Descriptor();
  if (!lent) *piece = {};  // its memory stays with the product
  return lent;
}

}  // namespace nightjar
