// Finds four stars of a catalogue by their shape.
//
// Each star makes quads with any three of the five nearest stars that are brighter than itself. Bright stars
// thus make large quads and faint ones small quads, so one index serves every size of field.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "pipeline/base/image.h"
#include "pipeline/catalog/quad.h"
#include "pipeline/geometry/direction.h"

namespace nightjar {

struct IndexedStar {
  static constexpr int kNeighbours = 5;
  static constexpr std::uint32_t kNone = 0xFFFFFFFF;

  std::array<float, 3> vector;
  std::array<std::uint32_t, kNeighbours> brighter;  // the nearest first

  UnitVector direction() const { return {vector[0], vector[1], vector[2]}; }
};

// What an index is made from.
class QuadStars {
 public:
  void Add(const UnitVector& direction, float magnitude);
  // Gives the bytes of their index to `write`, in order, and holds few of the quads at a time.
  void WriteIndex(const std::function<void(std::span<const std::byte>)>& write) &&;

 private:
  std::vector<IndexedStar> stars_;
  std::vector<float> magnitudes_;
};

// A value that any thread may use. Copies share the bytes.
class QuadIndex {
 public:
  static constexpr double kMostTolerance = 1.0 / 64;

  explicit QuadIndex(QuadStars stars);
  // From what WriteIndex wrote. Only sizes are checked, so that it costs nothing: other damage loses quads.
  static absl::StatusOr<QuadIndex> Open(SharedBytes bytes);

  using Match = std::array<std::uint32_t, 4>;  // places among stars(), in the order of Quad::order
  // The quads whose code is within `tolerance` of this one's.
  std::vector<Match> Find(const Quad& quad, double tolerance) const;

  std::span<const IndexedStar> stars() const { return stars_; }

  struct Entry {
    std::uint32_t quad;                // its faintest star * 16 + which three of the neighbours
    std::array<std::uint8_t, 4> code;  // the low bits
  };

 private:
  QuadIndex() = default;

  SharedBytes bytes_;
  std::span<const IndexedStar> stars_;
  std::span<const std::uint32_t> starts_;  // of each bucket's entries, and then their number
  std::span<const Entry> entries_;
};

}  // namespace nightjar
