// The vocabulary of the formulas in this folder, which both back ends compile.
//
// An operation is a plain struct of views and numbers, of one of these kinds. Each back end supplies one
// loop for each kind.
//
//   pixel    extent(), operator()(x, y)              every pixel
//   stencil  extent(), reach(), operator()(Around)   every pixel, with its neighbours
//   scan     extent(), Test(Around), Found(x, y)     a cheap test everywhere, and slow work where it holds
//   team     count(), operator()(item, team)         a team of threads for each item
//
// The CPU vectorises operator() and Test along a row, so they avoid branches around loads and loops of
// varying length. Their local structs are not const, since GCC 12 keeps those in memory.
#pragma once

#include <cfloat>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "pipeline/base/host_device.h"
#include "pipeline/frame/flags.h"

namespace nightjar {

// A header of formulas on one frame ends with the list of them, which backend/operation.h gathers.
template <class... Types>
struct Operations {};

struct Size {
  int width = 0, height = 0;

  constexpr std::size_t area() const { return static_cast<std::size_t>(width) * height; }
  bool operator==(const Size&) const = default;
};

inline constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

template <class T>
NIGHTJAR_HD T LoadConstant(const T* address) {
#ifdef __CUDA_ARCH__
  return __ldg(address);  // lets the compiler move the load above earlier stores
#else
  return *address;
#endif
}

// Borrowed device pixels that no other thread of the operation writes. Null for an absent input.
template <class T>
struct In {
  const T* data = nullptr;
  int width = 0, height = 0;

  NIGHTJAR_HD T operator()(int x, int y) const {
    return LoadConstant(data + static_cast<std::ptrdiff_t>(y) * width + x);
  }
  NIGHTJAR_HD Size size() const { return {width, height}; }
  NIGHTJAR_HD bool Contains(int x, int y) const { return x >= 0 && y >= 0 && x < width && y < height; }
};

// Borrowed device pixels that the operation writes.
template <class T>
struct Out {
  T* data = nullptr;
  int width = 0, height = 0;

  NIGHTJAR_HD T& operator()(int x, int y) const { return data[static_cast<std::ptrdiff_t>(y) * width + x]; }
  NIGHTJAR_HD Size size() const { return {width, height}; }
};

// Neither may be NaN.
NIGHTJAR_HD float Min(float a, float b) {
#ifdef __CUDA_ARCH__
  return fminf(a, b);
#else
  return a < b ? a : b;
#endif
}

NIGHTJAR_HD float Max(float a, float b) {
#ifdef __CUDA_ARCH__
  return fmaxf(a, b);
#else
  return a > b ? a : b;
#endif
}

NIGHTJAR_HD int Min(int a, int b) {
  return a < b ? a : b;
}
NIGHTJAR_HD int Max(int a, int b) {
  return a > b ? a : b;
}

template <class T>
NIGHTJAR_HD T Clamp(T value, T low, T high) {
  return Min(Max(value, low), high);
}

// Clamps to 0 to 1, which costs a GPU nothing.
NIGHTJAR_HD float Saturate(float value) {
#ifdef __CUDA_ARCH__
  return __saturatef(value);
#else
  return Clamp(value, 0.f, 1.f);
#endif
}

NIGHTJAR_HD float Square(float value) {
  return value * value;
}
NIGHTJAR_HD bool IsDefined(float value) {
  return fabsf(value) <= FLT_MAX;
}
NIGHTJAR_HD float Or(float value, float fallback) {
  return IsDefined(value) ? value : fallback;
}
constexpr int DivideUp(int value, int divisor) {
  return (value + divisor - 1) / divisor;
}

// Two units in the last place, and several times faster than `/` on a GPU.
NIGHTJAR_HD float Divide(float a, float b) {
#ifdef __CUDA_ARCH__
  return __fdividef(a, b);
#else
  return a / b;
#endif
}

NIGHTJAR_HD std::uint32_t BitsOf(float value) {
#ifdef __CUDA_ARCH__
  return __float_as_uint(value);
#else
  return __builtin_bit_cast(std::uint32_t, value);
#endif
}

NIGHTJAR_HD float FloatOf(std::uint32_t bits) {
#ifdef __CUDA_ARCH__
  return __uint_as_float(bits);
#else
  return __builtin_bit_cast(float, bits);
#endif
}

// The object mask rides in the last bit of a float, which spares the running sky a mask plane for each
// of its neighbours.
NIGHTJAR_HD float WithObjectMark(float value, bool is_object) {
  return FloatOf((BitsOf(value) & ~1u) | (is_object ? 1u : 0u));
}
NIGHTJAR_HD bool HasObjectMark(float value) {
#ifdef __CUDA_ARCH__
  return (BitsOf(value) & 1u) != 0;
#else
  return FloatOf(BitsOf(value) << 31 | BitsOf(1.f)) < 0;  // GCC 12 cannot vectorise the test of a bit
#endif
}

// The atomic operations are on integers, so that the result does not depend on the threads' order.
NIGHTJAR_HD void AtomicAdd(int* total, int value) {
#ifdef __CUDA_ARCH__
  atomicAdd(total, value);
#else
  __atomic_fetch_add(total, value, __ATOMIC_RELAXED);
#endif
}

NIGHTJAR_HD void AtomicMax(std::uint64_t* highest, std::uint64_t value) {
#ifdef __CUDA_ARCH__
  atomicMax(reinterpret_cast<unsigned long long*>(highest), value);
#else
  std::uint64_t seen = __atomic_load_n(highest, __ATOMIC_RELAXED);
  while (seen < value &&
         !__atomic_compare_exchange_n(highest, &seen, value, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
  }
#endif
}

// Every thread of one operation must raise the same flag.
NIGHTJAR_HD void RaiseFlag(Flags& flags, Flags flag) {
#ifdef __CUDA_ARCH__
  flags |= flag;  // racing threads store the same value
#else
  __atomic_fetch_or(&flags, flag, __ATOMIC_RELAXED);
#endif
}

// For a value that other threads may be changing.
template <class T>
NIGHTJAR_HD T Peek(const T& value) {
#ifdef __CUDA_ARCH__
  return *const_cast<const volatile T*>(&value);
#else
  return __atomic_load_n(&value, __ATOMIC_RELAXED);
#endif
}

// For a place where racing threads store the same value.
template <class T>
NIGHTJAR_HD void Poke(T& place, T value) {
#ifdef __CUDA_ARCH__
  *const_cast<volatile T*>(&place) = value;
#else
  __atomic_store_n(&place, value, __ATOMIC_RELAXED);
#endif
}

NIGHTJAR_HD int Mirror(int index, int count) {
  const int folded = Max(index, -index);
  return Max(Min(folded, 2 * count - 2 - folded), 0);
}

// A pixel with the columns and rows of its neighbours, mirrored at the image's edges.
struct Around {
  int x, y, left, right, below, above;

  NIGHTJAR_HD static Around Inside(int x, int y, int reach) {
    return {x, y, x - reach, x + reach, y - reach, y + reach};
  }
  NIGHTJAR_HD static Around Mirrored(int x, int y, int reach, Size size) {
    return {x,
            y,
            Mirror(x - reach, size.width),
            Mirror(x + reach, size.width),
            Mirror(y - reach, size.height),
            Mirror(y + reach, size.height)};
  }

  NIGHTJAR_HD void Gather(In<float> image, float (&values)[9]) const {
    values[0] = image(left, below), values[1] = image(x, below), values[2] = image(right, below);
    values[3] = image(left, y), values[4] = image(x, y), values[5] = image(right, y);
    values[6] = image(left, above), values[7] = image(x, above), values[8] = image(right, above);
  }
};

// The team of a CPU thread. On a GPU all members must call Sum together, and each gets the total.
struct SoloTeam {
  static constexpr int kSize = 1;
  NIGHTJAR_HD int rank() const { return 0; }
  NIGHTJAR_HD float Sum(float value) const { return value; }
};

template <class Op>
concept PixelOperation = requires(const Op op) {
  op(op.extent().width, 0);
};
template <class Op>
concept StencilOperation = requires(const Op op) {
  op.reach();
};
template <class Op>
concept ScanOperation = requires(const Op op) {
  op.Found(0, 0);
};
template <class Op>
concept TeamOperation = requires(const Op op) {
  op.count();
};

}  // namespace nightjar
