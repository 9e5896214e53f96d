#include "server/storage/frame_cache.h"

#include <algorithm>

namespace nightjar {
namespace {

// Small frames have more header than pixels, and a long night of them should not fill the cache slowly.
std::size_t MostFrames(std::size_t capacity_bytes) {
  return std::max<std::size_t>(256, capacity_bytes >> 22);
}

}  // namespace

std::size_t PixelBytes(const RawFrame& frame) {
  std::size_t bytes = 0;
  for (const RawImage& image : frame.images) bytes += image.pixels.bytes.size();
  return bytes;
}

void FrameCache::Put(std::int64_t number, std::shared_ptr<const RawFrame> frame) {
  std::lock_guard lock(mutex_);
  const std::size_t bytes = PixelBytes(*frame);
  if (bytes > capacity_ || !frames_.emplace(number, std::move(frame)).second) return;
  bytes_ += bytes;
  while (bytes_ > capacity_ || frames_.size() > MostFrames(capacity_)) {
    bytes_ -= PixelBytes(*frames_.begin()->second);
    frames_.erase(frames_.begin());
  }
}

std::shared_ptr<const RawFrame> FrameCache::Find(std::int64_t number) const {
  std::lock_guard lock(mutex_);
  const auto found = frames_.find(number);
  return found == frames_.end() ? nullptr : found->second;
}

void FrameCache::Remove(std::int64_t number) {
  std::lock_guard lock(mutex_);
  if (const auto node = frames_.extract(number)) bytes_ -= PixelBytes(*node.mapped());
}

std::size_t FrameCache::bytes() const {
  std::lock_guard lock(mutex_);
  return bytes_;
}

}  // namespace nightjar
