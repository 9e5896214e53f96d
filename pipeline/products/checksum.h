// The FITS checksum convention: 32-bit ones' complement sums.
#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace nightjar {

// Adds big-endian words to `sum`. A last partial word is padded with zeros.
std::uint32_t AddToChecksum(std::uint32_t sum, std::span<const std::byte> bytes);

// The 16 characters that, in place of zeros in the CHECKSUM card, bring an HDU with this sum to all ones.
std::string ChecksumText(std::uint32_t sum);

// `cards`, then CHECKSUM and DATASUM for data with this sum, END and the padding.
std::string SealedHeader(const std::string& cards, std::uint32_t data_sum);

}  // namespace nightjar
