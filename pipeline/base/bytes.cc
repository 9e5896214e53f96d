#include "pipeline/base/bytes.h"

#include <sys/mman.h>

namespace nightjar {

Buffer::Buffer(std::size_t size) : storage_(new std::byte[size]), size_(size) {
  // Faults on small pages would cost more than filling the buffer. This is only advice, and may fail.
  constexpr std::size_t kHugePage = 2 << 20;
  void* start = data();
  if (std::align(kHugePage, kHugePage, start, size))
    madvise(start, size / kHugePage * kHugePage, MADV_HUGEPAGE);
}

}  // namespace nightjar
