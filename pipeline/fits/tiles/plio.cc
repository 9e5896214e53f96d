// IRAF's run-length code for masks: 16-bit instructions that draw runs of zeros or of a current level.
#include <algorithm>

#include "pipeline/base/bytes.h"
#include "pipeline/fits/tiles/codecs.h"

namespace nightjar {

bool DecodePlio(std::span<const std::byte> bytes, std::span<std::int64_t> values) {
  enum Instruction { kZeros, kSetLevel, kRaise, kLower, kRun, kZerosThenOne, kRaiseAndDraw, kLowerAndDraw };
  const std::int64_t words = std::ssize(bytes) / 2;
  const auto word = [&](std::int64_t i) -> std::int64_t { return Load<std::int16_t>(&bytes[2 * i]); };
  if (words < 3) return false;
  const bool short_header = word(2) > 0;
  if (!short_header && words < 5) return false;
  const std::int64_t first = short_header ? 3 : word(1);
  const std::int64_t end = short_header ? word(2) : word(4) * 32768 + word(3);
  if (first < 3 || end < 0 || end > words) return false;

  const auto draw = [&](std::int64_t count, std::int64_t value) {
    const std::size_t length = std::clamp<std::int64_t>(count, 0, std::ssize(values));
    std::fill_n(values.begin(), length, value);
    values = values.subspan(length);
  };
  std::int64_t level = 1;
  for (std::int64_t i = first; i < end; ++i) {
    const std::int64_t instruction = word(i) >> 12, operand = word(i) & 0xfff;
    switch (instruction) {
      case kZeros:
        draw(operand, 0);
        break;
      case kSetLevel:
        if (++i == end) return false;
        level = word(i) * 4096 + operand;
        break;
      case kRun:
        draw(operand, level);
        break;
      case kZerosThenOne:
        draw(operand - 1, 0);
        draw(operand > 0, level);
        break;
      case kRaise:
      case kRaiseAndDraw:
        level += operand;
        draw(instruction == kRaiseAndDraw, level);
        break;
      case kLower:
      case kLowerAndDraw:
        level -= operand;
        draw(instruction == kLowerAndDraw, level);
        break;
      default:
        return false;
    }
  }
  draw(std::ssize(values), 0);
  return true;
}

}  // namespace nightjar
