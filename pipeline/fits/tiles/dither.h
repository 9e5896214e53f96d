#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace nightjar {

// The noise that is added before floats are rounded: the standard's fixed sequence.
class Dither {
 public:
  explicit Dither(std::size_t start) : restart_(start % kLength) { Restart(); }

  double Next() {
    const double value = Sequence()[position_];
    if (++position_ == kLength) {
      restart_ = (restart_ + 1) % kLength;
      Restart();
    }
    return value;
  }

  static constexpr std::size_t kLength = 10000;

 private:
  static const std::vector<float>& Sequence() {
    static const std::vector<float> sequence = [] {
      std::vector<float> values(kLength);
      std::uint64_t seed = 1;
      for (float& value : values) {
        seed = seed * 16807 % 2147483647;
        value = static_cast<float>(static_cast<double>(seed) / 2147483647);
      }
      return values;
    }();
    return sequence;
  }

  void Restart() { position_ = static_cast<std::size_t>(Sequence()[restart_] * 500); }

  std::size_t restart_, position_ = 0;
};

}  // namespace nightjar
