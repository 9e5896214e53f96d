#include "client/library/internal/product_reader.h"

#include <sys/mman.h>

#include "client/library/internal/link_socket.h"

namespace nightjar::client {

void ProductReader::Accept(const v1::ProductLinkOffer& offer) {
  Descriptor link = ConnectLink(offer.socket_name());
  if (link && SendOnLink(link, offer.token())) link_ = std::make_shared<Descriptor>(std::move(link));
}

absl::StatusOr<ProductPart> ProductReader::Next(const v1::ProductChunk& chunk) {
  if (chunk.has_info()) {
    info_ = chunk.info();
    offset_ = 0;
  }
  if (chunk.shared()) return TakeShared();
  return ProductPart{info_, std::exchange(offset_, offset_ + chunk.data().size()), chunk.data()};
}

absl::StatusOr<ProductPart> ProductReader::TakeShared() {
  Descriptor file;
  const int number = ReceiveOnLink(*link_, file);
  Mapping& piece = pieces_[number];
  if (file) {
    const auto size = static_cast<std::size_t>(lseek(file.get(), 0, SEEK_END));
    void* address = mmap(nullptr, size, PROT_READ, MAP_SHARED, file.get(), 0);
    if (address == MAP_FAILED) return ErrorOfErrno("the shared memory of " + info_.file_name());
    piece = {{static_cast<const char*>(address), [address, size](const char*) { munmap(address, size); }},
             size};
  }
  if (piece.size < info_.size())
    return absl::FailedPreconditionError("the shared memory of " + info_.file_name() + " did not come");
  const auto give_back = [link = link_, number, mapped = piece.memory](const void*) {
    SendOnLink(*link, std::string(1, static_cast<char>(number)));
  };
  return ProductPart{info_, 0, {piece.memory.get(), info_.size()}, {piece.memory.get(), give_back}};
}

}  // namespace nightjar::client
