#include "pipeline/catalog/quad_index.h"

#include <algorithm>
#include <bit>
#include <nanoflann.hpp>
#include <numeric>

#include "pipeline/base/bytes.h"
#include "pipeline/base/status.h"

namespace nightjar {
namespace {

// The bytes are this, the stars, the starts of the buckets, and the entries.
struct QuadIndexSizes {
  std::uint64_t stars, buckets, entries;
};

constexpr std::array<int, 3> kNeighbourTriples[] = {{0, 1, 2}, {0, 1, 3}, {0, 2, 3}, {1, 2, 3}, {0, 1, 4},
                                                    {0, 2, 4}, {1, 2, 4}, {0, 3, 4}, {1, 3, 4}, {2, 3, 4}};

// A code is counted in steps, from -1. A cell of the code's space is 32 steps a side, and is hashed to a
// bucket.
using CodeSteps = std::array<int, 4>;
constexpr float kStepsInUnit = 1024;
constexpr int kCellBits = 5;

CodeSteps StepsOf(const Quad& quad) {
  CodeSteps steps;
  for (int axis = 0; axis < 4; ++axis) steps[axis] = static_cast<int>((quad.code[axis] + 1) * kStepsInUnit);
  return steps;
}

// `buckets` is a power of two.
std::size_t BucketOf(const CodeSteps& steps, std::size_t buckets) {
  std::uint64_t cell = 0;
  for (const int step : steps) cell = cell << 8 | static_cast<std::uint64_t>(step >> kCellBits);
  return (cell * 0x9E3779B97F4A7C15 >> 32) & (buckets - 1);
}

struct NumberedQuad {
  Quad shape;
  std::array<std::uint32_t, 4> stars;
};

// `number` is as Entry::quad.
std::optional<NumberedQuad> QuadNumbered(std::span<const IndexedStar> stars, std::uint32_t number) {
  const std::uint32_t faintest = number / 16, triple = number % 16;
  if (faintest >= stars.size() || triple >= std::size(kNeighbourTriples)) return std::nullopt;
  const TangentPlane plane(stars[faintest].direction());
  std::array<std::uint32_t, 4> members = {faintest};
  std::array<Point, 4> places = {};
  for (int k = 1; k < 4; ++k) {
    members[k] = stars[faintest].brighter[kNeighbourTriples[triple][k - 1]];
    if (members[k] >= stars.size()) return std::nullopt;
    places[k] = plane.Project(stars[members[k]].direction());
  }
  const std::optional<Quad> shape = QuadOf(places);
  if (!shape) return std::nullopt;
  const auto& order = shape->order;
  return NumberedQuad{*shape, {members[order[0]], members[order[1]], members[order[2]], members[order[3]]}};
}

template <class Visitor>
void VisitQuads(std::span<const IndexedStar> stars, std::size_t buckets, Visitor visit) {
  for (std::uint32_t star = 0; star < stars.size(); ++star) {
    for (std::uint32_t triple = 0; triple < std::size(kNeighbourTriples); ++triple) {
      const std::optional<NumberedQuad> quad = QuadNumbered(stars, 16 * star + triple);
      if (!quad) continue;
      const CodeSteps steps = StepsOf(quad->shape);
      QuadIndex::Entry entry{16 * star + triple};
      for (int axis = 0; axis < 4; ++axis) entry.code[axis] = static_cast<std::uint8_t>(steps[axis]);
      visit(BucketOf(steps, buckets), entry);
    }
  }
}

// Some of the stars, as nanoflann takes them.
struct StarCloud {
  std::span<const IndexedStar> stars;
  std::vector<std::uint32_t> chosen;

  std::size_t kdtree_get_point_count() const { return chosen.size(); }
  float kdtree_get_pt(std::size_t point, std::size_t axis) const { return stars[chosen[point]].vector[axis]; }
  bool kdtree_get_bbox(auto&) const { return false; }
};

// nanoflann's list of the nearest, taking only stars of a lower rank.
struct NearestBrighter : nanoflann::KNNResultSet<float, std::uint32_t> {
  const StarCloud& cloud;
  std::span<const std::uint32_t> ranks;
  std::uint32_t rank;

  bool addPoint(float distance, std::uint32_t point) {
    const std::uint32_t star = cloud.chosen[point];
    return ranks[star] >= rank || KNNResultSet::addPoint(distance, star);
  }
};

// A tree of the brightest n stars serves the fainter three quarters of them, so that few are passed over.
void FindBrighterNeighbours(std::span<IndexedStar> stars, std::span<const float> magnitudes) {
  using Tree =
      nanoflann::KDTreeSingleIndexAdaptor<nanoflann::L2_Simple_Adaptor<float, StarCloud>, StarCloud, 3>;
  StarCloud cloud{stars, std::vector<std::uint32_t>(stars.size())};
  std::iota(cloud.chosen.begin(), cloud.chosen.end(), 0);
  std::vector<std::uint32_t> ranks(stars.size()), by_rank = cloud.chosen;
  std::ranges::stable_sort(by_rank, {}, [&](std::uint32_t star) { return magnitudes[star]; });
  for (std::uint32_t rank = 0; rank < by_rank.size(); ++rank) ranks[by_rank[rank]] = rank;
  while (!cloud.chosen.empty()) {
    const std::size_t first_served = cloud.chosen.size() / 4;
    const Tree tree(3, cloud);
    for (const std::uint32_t star : cloud.chosen) {
      if (ranks[star] < first_served) continue;
      NearestBrighter nearest{nanoflann::KNNResultSet<float, std::uint32_t>(IndexedStar::kNeighbours), cloud,
                              ranks, ranks[star]};
      float distances[IndexedStar::kNeighbours];
      nearest.init(stars[star].brighter.data(), distances);
      tree.findNeighbors(nearest, stars[star].vector.data(), nanoflann::SearchParams());
    }
    std::erase_if(cloud.chosen, [&](std::uint32_t star) { return ranks[star] >= first_served; });
  }
}

template <class T>
std::span<const T> TakeArray(std::span<const std::byte>& bytes, std::size_t count) {
  const std::span<const T> array(reinterpret_cast<const T*>(bytes.data()), count);
  bytes = bytes.subspan(array.size_bytes());
  return array;
}

}  // namespace

void QuadStars::Add(const UnitVector& direction, float magnitude) {
  IndexedStar& star = stars_.emplace_back();
  star.vector = {static_cast<float>(direction.x), static_cast<float>(direction.y),
                 static_cast<float>(direction.z)};
  star.brighter.fill(IndexedStar::kNone);
  magnitudes_.push_back(magnitude);
}

void QuadStars::WriteIndex(const std::function<void(std::span<const std::byte>)>& write) && {
  constexpr std::size_t kMostBuckets = 1 << 20, kEntriesAtOnce = 10 << 20;
  FindBrighterNeighbours(stars_, magnitudes_);
  const std::size_t buckets = std::min(std::bit_ceil(4 * stars_.size() + 1), kMostBuckets);
  std::vector<std::uint32_t> starts(buckets + 1);
  VisitQuads(stars_, buckets, [&](std::size_t bucket, const QuadIndex::Entry&) { ++starts[bucket + 1]; });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  const QuadIndexSizes sizes{stars_.size(), buckets, starts.back()};
  write(std::as_bytes(std::span(&sizes, 1)));
  write(std::as_bytes(std::span(stars_)));
  write(std::as_bytes(std::span(starts)));

  std::vector<std::uint32_t> next = starts;
  for (std::size_t first = 0, end = 0; first < buckets; first = end) {
    do ++end;
    while (end < buckets && starts[end] - starts[first] < kEntriesAtOnce);
    std::vector<QuadIndex::Entry> entries(starts[end] - starts[first]);
    VisitQuads(stars_, buckets, [&](std::size_t bucket, const QuadIndex::Entry& entry) {
      if (bucket >= first && bucket < end) entries[next[bucket]++ - starts[first]] = entry;
    });
    write(std::as_bytes(std::span(entries)));
  }
}

QuadIndex::QuadIndex(QuadStars stars) {
  std::vector<std::byte> bytes;
  std::move(stars).WriteIndex(
      [&](std::span<const std::byte> piece) { bytes.insert(bytes.end(), piece.begin(), piece.end()); });
  *this = *Open(SharedBytes::Own(std::move(bytes)));
}

absl::StatusOr<QuadIndex> QuadIndex::Open(SharedBytes bytes) {
  std::span<const std::byte> rest = bytes.bytes;
  const QuadIndexSizes sizes =
      rest.size() < sizeof sizes ? QuadIndexSizes() : TakeArray<QuadIndexSizes>(rest, 1)[0];
  if (std::max({sizes.stars, sizes.buckets, sizes.entries}) > rest.size() ||
      !std::has_single_bit(sizes.buckets) ||
      rest.size() != sizes.stars * sizeof(IndexedStar) + (sizes.buckets + 1) * sizeof(std::uint32_t) +
                         sizes.entries * sizeof(Entry)) {
    return BadInput("its index of quads is damaged or cut short");
  }
  QuadIndex index;
  index.stars_ = TakeArray<IndexedStar>(rest, sizes.stars);
  index.starts_ = TakeArray<std::uint32_t>(rest, sizes.buckets + 1);
  index.entries_ = TakeArray<Entry>(rest, sizes.entries);
  index.bytes_ = std::move(bytes);
  return index;
}

std::vector<QuadIndex::Match> QuadIndex::Find(const Quad& quad, double tolerance) const {
  const int reach = static_cast<int>(std::min(tolerance, kMostTolerance) * kStepsInUnit);
  const CodeSteps steps = StepsOf(quad);
  std::vector<Match> matches;
  // The tolerance reaches two cells at most on each axis. Each bit of `corner` chooses one.
  for (int corner = 0; corner < 16; ++corner) {
    CodeSteps probe;
    bool repeated = false;
    for (int axis = 0; axis < 4; ++axis) {
      const int low = steps[axis] - reach, high = steps[axis] + reach - 1;
      const bool upper = (corner >> axis & 1) != 0;
      probe[axis] = upper ? high : low;
      repeated = repeated || (upper && low >> kCellBits == high >> kCellBits);
    }
    if (repeated) continue;
    const std::size_t bucket = BucketOf(probe, starts_.size() - 1);
    const std::size_t end = std::min<std::size_t>(starts_[bucket + 1], entries_.size());
    for (std::size_t k = starts_[bucket]; k < end; ++k) {
      int distance2 = 0;
      for (int axis = 0; axis < 4; ++axis) {
        const auto apart = static_cast<std::int8_t>(entries_[k].code[axis] - steps[axis]);
        distance2 += apart * apart;
      }
      if (distance2 > reach * reach) continue;
      // Another cell may share the bucket and the low bits.
      const std::optional<NumberedQuad> found = QuadNumbered(stars_, entries_[k].quad);
      const auto near = [](float a, float b) { return std::abs(a - b) < 2 * kMostTolerance; };
      if (found && std::ranges::equal(found->shape.code, quad.code, near)) matches.push_back(found->stars);
    }
  }
  return matches;
}

}  // namespace nightjar
