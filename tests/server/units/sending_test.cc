// How reduced frames reach a watcher when memory runs short.
#include <gtest/gtest.h>
#include <sys/socket.h>

#include <array>
#include <new>

#include "server/rpc/outbox.h"
#include "server/rpc/product_link.h"

namespace nightjar {
namespace {

TEST(Outbox, TellsOfAFrameThatCouldNotBeEncodedAndOutlivesOne) {
  const ProductStream stream = {[](const v1::ProductChunk&, const SharedBytes&) { return true; }};
  const Outbox::Write write = [](const v1::SubscribeResponse&) { return true; };
  const ProductFile frame = {
      .encode = [](const ProductAllocator&) -> SharedBytes { throw std::bad_alloc(); }};
  Outbox outbox(stream, write);
  outbox.SendFrame("id", frame);
  absl::Status sent;
  while (sent.ok()) sent = outbox.Collect();
  EXPECT_TRUE(absl::IsResourceExhausted(sent)) << sent;
  outbox.SendFrame("id", frame);  // for the destructor
}

TEST(ProductLink, WaitsOnlyWhenTheClientHoldsAllThePiecesThatItAskedFor) {
  constexpr std::size_t kBytes = 1 << 20;
  for (const std::size_t asked_for : {1, 4}) {
    std::array<int, 2> ends = {};
    ASSERT_EQ(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data()), 0);
    const Descriptor client(ends[0]);
    Budget room_for_one(3 * kBytes / 2);
    ProductLink link(asked_for, room_for_one);
    link.Attach(Descriptor(ends[1]));
    bool waited = false;
    const auto give_up = [&] { return waited = true; };
    const std::shared_ptr<std::byte> kept = link.Allocate(kBytes, give_up);
    ASSERT_TRUE(kept && link.Lend(kept.get()));
    EXPECT_FALSE(link.Allocate(kBytes, give_up));
    EXPECT_EQ(waited, asked_for == 1);
  }
}

}  // namespace
}  // namespace nightjar
