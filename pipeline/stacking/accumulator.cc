#include "pipeline/stacking/accumulator.h"

#include <algorithm>
#include <cstring>

namespace nightjar {
namespace {

// The grid grows in steps of this, so that a drifting field seldom makes it move.
constexpr int kGrowthTile = 2 * kDrizzleTile;

Rect Aligned(Rect rect, int tile) {
  const auto down = [tile](int value) { return value - (value % tile + tile) % tile; };
  const int x = down(rect.x), y = down(rect.y);
  return {x, y, down(rect.right() + tile - 1) - x, down(rect.top() + tile - 1) - y};
}

bool AreAlike(const Distortion* a, const Distortion* b) {
  if (!a || !b) return a == b;
  return a->order == b->order && a->origin.x == b->origin.x && a->origin.y == b->origin.y &&
         a->unit == b->unit && std::equal(std::begin(a->x), std::end(a->x), b->x) &&
         std::equal(std::begin(a->y), std::end(a->y), b->y);
}

template <class T>
void Regrid(Backend& backend, Plane<T>& plane, Rect from, Rect to) {
  Plane<T> grown = backend.Zeros<T>({to.width, to.height});
  if (plane) backend.Run(Paste<T>{plane, from.x - to.x, from.y - to.y, grown});
  plane = std::move(grown);
}

}  // namespace

Rect Footprint(Size frame, const Distortion* distortion, const Affine& to_stack) {
  const int steps = distortion ? 8 : 1;
  Point low{INFINITY, INFINITY}, high{-INFINITY, -INFINITY};
  for (int step = 0; step < steps; ++step) {
    const double t = static_cast<double>(step) / steps;
    for (const Point edge : {Point{t, 0}, Point{1, t}, Point{1 - t, 1}, Point{0, 1 - t}}) {
      const Point pixel{edge.x * frame.width - 0.5, edge.y * frame.height - 0.5};
      const Point at = to_stack(distortion ? (*distortion)(pixel) : pixel);
      low = {std::min(low.x, at.x), std::min(low.y, at.y)},
      high = {std::max(high.x, at.x), std::max(high.y, at.y)};
    }
  }
  // A sliver of a hundredth of a pixel is not worth a row. Wild values stay within an int.
  const auto whole = [](double value) {
    return static_cast<int>(std::floor(std::isnan(value) ? 1e8 : std::clamp(value, -1e8, 1e8)));
  };
  const int x = whole(low.x + 0.51), y = whole(low.y + 0.51);
  return {x, y, whole(high.x + 0.49) + 1 - x, whole(high.y + 0.49) + 1 - y};
}

Rect Union(Rect a, Rect b) {
  if (a.empty() || b.empty()) return a.empty() ? b : a;
  const int x = std::min(a.x, b.x), y = std::min(a.y, b.y);
  return {x, y, std::max(a.right(), b.right()) - x, std::max(a.top(), b.top()) - y};
}

void Accumulator::Cover(Rect region) {
  const Rect grown = Union(grid_, Aligned(region, kGrowthTile));
  // Planes that a copy shares are taken over here too, so that Add needs no memory for them.
  if (grown != grid_ || light_.storage.use_count() > 1) MoveTo(grown);
}

void Accumulator::MoveTo(Rect grid) {
  const StepScope step(*backend_, Step::kDrizzle);
  Accumulator next = *this;  // so that running out of memory leaves the stack whole
  Regrid(*backend_, next.light_, grid_, grid);
  Regrid(*backend_, next.weight_, grid_, grid);
  if (full_) Regrid(*backend_, next.variance_, grid_, grid), Regrid(*backend_, next.flags_, grid_, grid);
  next.grid_ = grid;
  *this = std::move(next);
}

void Accumulator::Add(std::span<const DrizzleInput> frames) {
  Cover(grid_);
  const StepScope step(*backend_, Step::kDrizzle);
  for (const Mapped& mapped : Map(frames)) AddMapped(mapped);
}

std::vector<Accumulator::Mapped> Accumulator::Map(std::span<const DrizzleInput> frames) const {
  std::vector<Mapped> all;
  while (!frames.empty()) {
    std::size_t count = 1;
    while (count < std::min<std::size_t>(frames.size(), kMaxDrizzleFrames) &&
           AreAlike(frames[0].distortion.get(), frames[count].distortion.get()))
      ++count;
    if (Mapped mapped = MapAlike(frames.first(count)); mapped.tiles) all.push_back(std::move(mapped));
    frames = frames.subspan(count);
  }
  return all;
}

template <class Drop, bool kFull>
void Accumulator::Run(Drop drop, const Mapped& mapped) {
  const auto& [frames, area, tiles] = mapped;
  Drizzle<Drop, kFull> op{
      drop,      {},    static_cast<int>(frames.size()), frames[0].planes.science.size, area, light_, weight_,
      variance_, flags_};
  for (std::size_t k = 0; k < frames.size(); ++k) {
    const DrizzleInput& frame = frames[k];
    op.frames[k] = {frame.planes.science.data(),
                    frame.planes.variance.data(),
                    frame.planes.flags.data(),
                    tiles.data() + k * (tiles.size.area() / frames.size()),
                    static_cast<float>(frame.weight),
                    static_cast<float>(frame.scale),
                    static_cast<float>(frame.shared_variance)};
  }
  backend_->Run(op);
}

Accumulator::Mapped Accumulator::MapAlike(std::span<const DrizzleInput> frames) const {
  const Size size = frames[0].planes.science.size;
  const int reach = static_cast<int>(3 * std::max(drop_.size(), 1.f)) + 1;  // of the widest kernel
  MapTiles map{frames[0].distortion ? *frames[0].distortion : Distortion{}, {}, size};
  Rect area;
  for (std::size_t k = 0; k < frames.size(); ++k) {
    const Rect own = Footprint(size, frames[k].distortion.get(), frames[k].to_stack);
    area = Union(area, {own.x - reach, own.y - reach, own.width + 2 * reach, own.height + 2 * reach});
    map.from_outputs[k] = frames[k].to_stack.Inverse().After(Affine::Shift(grid_.x, grid_.y));
  }
  area = Intersection(Aligned(area, kDrizzleTile), grid_);
  if (area.empty()) return {};
  area.x -= grid_.x, area.y -= grid_.y;
  map.area = {area.x / kDrizzleTile, area.y / kDrizzleTile, area.width / kDrizzleTile,
              area.height / kDrizzleTile};
  map.margin = static_cast<float>((kDrizzleTile + reach) * drop_.output_scale);
  const auto tiles =
      backend_->New<TileMap>({map.area.width, map.area.height * static_cast<int>(frames.size())});
  map.tiles = tiles;
  backend_->Run(map);
  return {frames, area, tiles};
}

void Accumulator::AddMapped(const Mapped& mapped) {
  const float drop_size = drop_.size();
  const auto shaped = [&](ShapedDrop::Shape shape, float width) {
    Run<ShapedDrop, true>({shape, static_cast<float>(drop_.pixfrac), width}, mapped);
  };
  const TurboDrop turbo = TurboDrop::Of(drop_size);
  switch (drop_.kernel) {
    case DrizzleKernel::kPoint:
      return full_ ? Run<PointDrop, true>({}, mapped) : Run<PointDrop, false>({}, mapped);
    case DrizzleKernel::kTurbo:
      return full_ ? Run<TurboDrop, true>(turbo, mapped) : Run<TurboDrop, false>(turbo, mapped);
    case DrizzleKernel::kSquare:
      return shaped(ShapedDrop::Shape::kSquare, drop_size);
    case DrizzleKernel::kGaussian:
      return shaped(ShapedDrop::Shape::kGaussian, drop_size);
    case DrizzleKernel::kTophat:
      return shaped(ShapedDrop::Shape::kTophat, drop_size);
    case DrizzleKernel::kLanczos3:
      // Narrower than a pixel of either grid, the function would no longer sum to one over it.
      return shaped(ShapedDrop::Shape::kLanczos3, static_cast<float>(std::max(1 / drop_.output_scale, 1.0)));
  }
}

std::pair<FramePlanes, Plane<float>> Accumulator::Resolve(Rect region, double least_weight) const {
  const StepScope step(*backend_, Step::kDrizzle);
  const Size size{region.width, region.height};
  const FramePlanes planes{backend_->New<float>(size), backend_->New<float>(size),
                           backend_->New<Flags>(size)};
  const auto weight = backend_->New<float>(size);
  backend_->Run(ResolveStack{light_, weight_, variance_, flags_, region.x - grid_.x, region.y - grid_.y,
                             static_cast<float>(drop_.output_scale * drop_.output_scale),
                             static_cast<float>(least_weight), planes.science, planes.variance, weight,
                             planes.flags});
  return {planes, weight};
}

}  // namespace nightjar
