// Square pieces of an image, binned on the device and cached, so that many pages cost the worker no more
// than one.
#pragma once

#include <array>
#include <compare>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "server/observations/observation_host.h"

namespace nightjar::web {

inline constexpr int kTileSide = 256;

// One of the images of an observation, at one zoom.
struct TileSource {
  std::string_view layer;  // the kind's own text, which lasts
  bool holds_flags = false;
  std::string frame_id;  // when set, that frame in stack coordinates, in place of `layer`
  int bin = 1;

  auto operator<=>(const TileSource&) const = default;
};

// It covers the pixels from (column, row) * kTileSide * bin.
struct TilePlace {
  int column = 0, row = 0;

  auto operator<=>(const TilePlace&) const = default;
};

// Little-endian: a float32 level; x, y, width and height of the box that holds data, in 16 bits each; and a
// 16-bit word for each pixel of the box, from its lowest row. The word is the upper half of the float32
// `value - level`, which is as much as a screen can show; for flags, it is the bits.
std::string EncodeTile(const Image<float>& pixels, bool flags);

class TileCache {
 public:
  // The encoded tiles, one after another, none of them older than the observation's `revision`.
  absl::StatusOr<std::string> Get(ObservationHost& host, const TileSource& source,
                                  const std::vector<TilePlace>& places, std::uint64_t revision);

 private:
  using Key = std::tuple<std::string, TileSource, TilePlace>;
  struct Tile {
    Key key;
    std::uint64_t revision;
    std::shared_ptr<const std::string> bytes;
  };
  std::shared_ptr<const std::string> Find(const Key& key, std::uint64_t revision);
  void Keep(Tile tile);

  // Pages that miss the same tiles wait here for the first to make them. Picked by observation and frame.
  std::array<std::mutex, 31> making_;

  std::mutex mutex_;
  std::list<Tile> tiles_;  // the last used is first
  std::map<Key, std::list<Tile>::iterator> index_;
};

}  // namespace nightjar::web
