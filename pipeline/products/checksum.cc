#include "pipeline/products/checksum.h"

#include <algorithm>

#include "pipeline/base/bytes.h"
#include "pipeline/base/vectorised.h"
#include "pipeline/fits/card.h"
#include "pipeline/fits/text.h"

namespace nightjar {

std::uint32_t AddToChecksum(std::uint32_t sum, std::span<const std::byte> bytes) {
  const std::size_t words = bytes.size() / 4;
  std::uint64_t total = sum + Vectorised([start = bytes.data(), words] {
                          std::uint64_t part = 0;
                          for (std::size_t i = 0; i < words; ++i) part += Load<std::uint32_t>(start + 4 * i);
                          return part;
                        });
  for (std::size_t i = 4 * words; i < bytes.size(); ++i) {
    total += std::to_integer<std::uint64_t>(bytes[i]) << (24 - i % 4 * 8);
  }
  while (total >> 32) total = (total & 0xffffffff) + (total >> 32);
  return static_cast<std::uint32_t>(total);
}

std::string ChecksumText(std::uint32_t sum) {
  std::string text(16, '0');
  for (int place = 0; place < 4; ++place) {
    // Each byte is shared among four characters, which trade in pairs until none is punctuation.
    const int byte = static_cast<int>(~sum >> (24 - 8 * place) & 0xff);
    for (int word = 0; word < 4; word += 2) {
      auto first = static_cast<char>('0' + byte / 4 + (word == 0 ? byte % 4 : 0));
      auto second = static_cast<char>('0' + byte / 4);
      while (!(IsDigit(first) || IsLetter(first)) || !(IsDigit(second) || IsLetter(second))) {
        ++first;
        --second;
      }
      text[4 * word + place] = first;
      text[4 * word + 4 + place] = second;
    }
  }
  // The value begins one byte before a word does.
  std::rotate(text.begin(), text.end() - 1, text.end());
  return text;
}

std::string SealedHeader(const std::string& cards, std::uint32_t data_sum) {
  std::string header = cards + FormatEntry({"CHECKSUM", std::string(16, '0'), "of this HDU", true}) +
                       FormatEntry({"DATASUM", std::to_string(data_sum), "checksum of its data", true});
  CloseHeader(header);
  return header.replace(cards.size() + 11, 16, ChecksumText(AddToChecksum(data_sum, AsBytes(header))));
}

}  // namespace nightjar
