#include "server/web/tiles.h"

#include <algorithm>
#include <bit>

#include "pipeline/base/status.h"
#include "pipeline/photometry/cutout.h"

namespace nightjar::web {
namespace {

Rect RegionOf(TilePlace place, int bin) {
  const int side = kTileSide * bin;
  return {place.column * side, place.row * side, side, side};
}

// A frame comes to the host unbinned, so it is cut in strips, and only where the stack is.
Image<float> BinFrame(const FrameCutter& cut, Rect region, int bin, Rect stack) {
  const int left = std::max(region.x, stack.x), right = std::min(region.right(), stack.right());
  const int top = std::min(region.top(), stack.top());
  const Image<float> sums(kTileSide, kTileSide), counts(kTileSide, kTileSide);
  for (int bottom = std::max(region.y, stack.y); bottom < top && left < right; bottom += kTileSide) {
    const Image<float> strip = cut({left, bottom, right - left, std::min(kTileSide, top - bottom)});
    for (int y = 0; y < strip.height; ++y) {
      for (int x = 0; x < strip.width; ++x) {
        const int column = (left + x - region.x) / bin, row = (bottom + y - region.y) / bin;
        if (std::isfinite(strip(x, y))) sums(column, row) += strip(x, y), ++counts(column, row);
      }
    }
  }
  for (std::size_t i = 0; i < sums.size(); ++i) sums.pixels()[i] /= counts.pixels()[i];
  return sums;
}

// A stack starts a little below 0, so most tiles of a whole one are nearly empty.
Rect BoxWithData(const Image<float>& pixels, bool flags) {
  int left = pixels.width, right = 0, bottom = pixels.height, top = 0;
  for (int y = 0; y < pixels.height; ++y) {
    for (int x = 0; x < pixels.width; ++x) {
      if (!std::isfinite(pixels(x, y)) || (flags && pixels(x, y) == flag::kNoData)) continue;
      left = std::min(left, x), right = std::max(right, x + 1);
      bottom = std::min(bottom, y), top = y + 1;
    }
  }
  return right > 0 ? Rect{left, bottom, right - left, top - bottom} : Rect{};
}

// Ends a visit after one frame.
class FirstVisit final : public Job {
 public:
  FirstVisit(Engine& engine, std::size_t first, FrameVisitor visitor)
      : job_(engine.VisitFrames(
            first, [this, visitor = std::move(visitor)](const FrameResult& frame, const FrameCutter& cut) {
              visited_ = true;
              visitor(frame, cut);
            })) {}

  absl::StatusOr<bool> Advance() override {
    NIGHTJAR_ASSIGN_OR_RETURN(const bool done, job_->Advance());
    return done || visited_;
  }

 private:
  bool visited_ = false;
  std::unique_ptr<Job> job_;
};

using Images = std::vector<Image<float>>;

absl::StatusOr<Images> SampleFrame(ObservationHost& host, const TileSource& source,
                                   const std::vector<TilePlace>& places) {
  const absl::Time deadline = absl::Now() + absl::Seconds(20);
  Images images;
  const auto make = [&](Engine& engine) {
    const auto& frames = engine.frames();
    const auto wanted = std::find_if(frames.rbegin(), frames.rend(),
                                     [&](const FrameResult& frame) { return frame.id == source.frame_id; });
    const std::size_t first = wanted == frames.rend() ? frames.size() : frames.rend() - wanted - 1;
    const Rect stack = engine.Bounds(layer_name::kStack);
    return std::make_unique<FirstVisit>(
        engine, first, [&, stack](const FrameResult& frame, const FrameCutter& cut) {
          if (frame.id != source.frame_id) return;
          for (const TilePlace place : places)
            images.push_back(BinFrame(cut, RegionOf(place, source.bin), source.bin, stack));
        });
  };
  NIGHTJAR_RETURN_IF_ERROR(host.RunJob(make, [&] { return absl::Now() > deadline; }));
  if (images.empty()) return absl::FailedPreconditionError("this frame is not in the stack");
  return images;
}

absl::StatusOr<Images> Sample(ObservationHost& host, const TileSource& source,
                              const std::vector<TilePlace>& places) {
  if (!source.frame_id.empty()) return SampleFrame(host, source, places);
  Images images;
  NIGHTJAR_RETURN_IF_ERROR(host.Run([&](Engine& engine) -> absl::Status {
    for (const TilePlace place : places) {
      NIGHTJAR_ASSIGN_OR_RETURN(images.emplace_back(),
                                engine.Sample(source.layer, RegionOf(place, source.bin), source.bin));
    }
    return absl::OkStatus();
  }));
  return images;
}

}  // namespace

std::string EncodeTile(const Image<float>& pixels, bool flags) {
  static_assert(std::endian::native == std::endian::little);
  constexpr std::size_t kStride = 61;
  constexpr std::uint16_t kNan = 0x7fc0;
  std::vector<float> sample;
  for (std::size_t i = 0; i < pixels.size() && !flags; i += kStride) {
    if (std::isfinite(pixels.pixels()[i])) sample.push_back(pixels.pixels()[i]);
  }
  const float level = sample.empty() ? 0 : static_cast<float>(photometry::MedianOf(sample));
  const Rect box = BoxWithData(pixels, flags);
  std::vector<std::uint16_t> words(sizeof level / 2);
  std::memcpy(words.data(), &level, sizeof level);
  for (const int number : {box.x, box.y, box.width, box.height}) words.push_back(number);
  words.reserve(words.size() + box.area());
  for (int y = box.y; y < box.top(); ++y) {
    for (const float value : std::span(&pixels(box.x, y), box.width)) {
      if (!std::isfinite(value)) {
        words.push_back(flags ? flag::kNoData : kNan);
      } else {
        words.push_back(flags ? static_cast<Flags>(value)
                              : (std::bit_cast<std::uint32_t>(value - level) + 0x8000) >> 16);
      }
    }
  }
  return {reinterpret_cast<const char*>(words.data()), 2 * words.size()};
}

absl::StatusOr<std::string> TileCache::Get(ObservationHost& host, const TileSource& source,
                                           const std::vector<TilePlace>& places, std::uint64_t revision) {
  std::map<TilePlace, std::shared_ptr<const std::string>> found;
  {
    const std::lock_guard making(
        making_[std::hash<std::string>()(host.id() + source.frame_id) % making_.size()]);
    // Read before the pixels are, so that a tile is never older than it claims.
    const std::uint64_t present = host.View().revision;
    std::vector<TilePlace> missing;
    for (const TilePlace place : places) {
      found[place] = Find({host.id(), source, place}, std::min(revision, present));
      if (!found[place]) missing.push_back(place);
    }
    if (!missing.empty()) {
      NIGHTJAR_ASSIGN_OR_RETURN(const Images images, Sample(host, source, missing));
      for (std::size_t i = 0; i < missing.size(); ++i) {
        found[missing[i]] = std::make_shared<const std::string>(EncodeTile(images[i], source.holds_flags));
        Keep({{host.id(), source, missing[i]}, present, found[missing[i]]});
      }
    }
  }
  std::string bytes;
  std::size_t size = 0;
  for (const TilePlace place : places) size += found[place]->size();
  bytes.reserve(size);
  for (const TilePlace place : places) bytes += *found[place];
  return bytes;
}

std::shared_ptr<const std::string> TileCache::Find(const Key& key, std::uint64_t revision) {
  const std::lock_guard lock(mutex_);
  const auto found = index_.find(key);
  if (found == index_.end() || found->second->revision < revision) return nullptr;
  tiles_.splice(tiles_.begin(), tiles_, found->second);
  return found->second->bytes;
}

void TileCache::Keep(Tile tile) {
  constexpr std::size_t kMostTiles = 512;  // 64 MiB
  const std::lock_guard lock(mutex_);
  if (const auto old = index_.find(tile.key); old != index_.end()) tiles_.erase(old->second);
  tiles_.push_front(std::move(tile));
  index_[tiles_.front().key] = tiles_.begin();
  if (tiles_.size() > kMostTiles) index_.erase(tiles_.back().key), tiles_.pop_back();
}

}  // namespace nightjar::web
