// Pixels in host memory. Row 0 is the first row of the FITS array; pixel centres are at whole numbers.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <memory>
#include <span>
#include <vector>

namespace nightjar {

struct Rect {
  int x = 0, y = 0, width = 0, height = 0;

  constexpr int right() const { return x + width; }  // one past the last column
  constexpr int top() const { return y + height; }   // one past the last row
  constexpr bool empty() const { return width <= 0 || height <= 0; }
  constexpr std::size_t area() const { return empty() ? 0 : static_cast<std::size_t>(width) * height; }
  bool operator==(const Rect&) const = default;
};

// Where they do not meet it is empty, and its sides may be negative.
constexpr Rect Intersection(Rect a, Rect b) {
  const int x = std::max(a.x, b.x), y = std::max(a.y, b.y);
  return {x, y, std::min(a.right(), b.right()) - x, std::min(a.top(), b.top()) - y};
}

// Bytes that `owner` keeps alive: a vector, a mapped file or a pinned buffer. Copies share them.
struct SharedBytes {
  std::shared_ptr<const void> owner;
  std::span<const std::byte> bytes;

  SharedBytes Slice(std::size_t offset, std::size_t size) const {
    return {owner, bytes.subspan(offset, size)};
  }

  template <class Container>
  static SharedBytes Own(Container contents) {
    auto held = std::make_shared<const Container>(std::move(contents));
    return {held, std::as_bytes(std::span(held->data(), held->size()))};
  }
};

// Rows without padding. Copies share the pixels.
template <class T>
struct Image {
  int width = 0, height = 0;
  std::shared_ptr<T> storage;

  Image() = default;
  Image(int width, int height, std::shared_ptr<T> storage)
      : width(width), height(height), storage(std::move(storage)) {}
  // Filled with zeros.
  Image(int width, int height) : width(width), height(height) {
    auto held = std::make_shared<std::vector<T>>(size());
    storage = std::shared_ptr<T>(held, held->data());
  }

  std::size_t size() const { return static_cast<std::size_t>(width) * height; }
  bool empty() const { return size() == 0; }
  std::span<T> pixels() const { return {storage.get(), size()}; }
  T& operator()(int x, int y) const { return storage.get()[static_cast<std::size_t>(y) * width + x]; }
};

}  // namespace nightjar
