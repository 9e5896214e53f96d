#include "pipeline/frame/names.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

namespace nightjar {
namespace {

constexpr double kUnixEpochMjd = 40587;
constexpr std::array<std::string_view, 11> kTypeNames = {"unknown", "science",  "bias",       "dark",
                                                         "flat",    "sky",      "bad_pixels", "linearity",
                                                         "arc",     "standard", "template"};

// In Unicode's order, which has the final sigma too.
constexpr std::array<std::string_view, 25> kGreekLetters = {
    "alpha", "beta",   "gamma",   "delta", "epsilon", "zeta",    "eta",  "theta", "iota",
    "kappa", "lambda", "mu",      "nu",    "xi",      "omicron", "pi",   "rho",   "sigma",
    "sigma", "tau",    "upsilon", "phi",   "chi",     "psi",     "omega"};

// Of the character that `text` begins with; empty unless it is a Greek letter, which takes two bytes.
std::string_view GreekLetterAt(std::string_view text) {
  if (text.size() < 2 || (text[0] != '\xce' && text[0] != '\xcf')) return {};
  const int code = (text[0] & 0x1f) << 6 | (text[1] & 0x3f);
  constexpr int kCapitalAlpha = 0x391, kSmallAlpha = 0x3b1;
  const int place = code - (code >= kSmallAlpha ? kSmallAlpha : kCapitalAlpha);
  return place >= 0 && place < std::ssize(kGreekLetters) ? kGreekLetters.at(place) : std::string_view();
}

}  // namespace

std::string_view NameOf(FrameType type) {
  return kTypeNames.at(static_cast<std::size_t>(type));
}

std::optional<FrameType> FrameTypeNamed(std::string_view name) {
  for (std::size_t i = 0; i < kTypeNames.size(); ++i) {
    if (kTypeNames[i] == name) return static_cast<FrameType>(i);
  }
  return std::nullopt;
}

std::string SpellGreek(std::string_view text) {
  std::string spelt;
  while (!text.empty()) {
    const std::string_view letter = GreekLetterAt(text);
    spelt += letter.empty() ? text.substr(0, 1) : letter;
    text.remove_prefix(letter.empty() ? 1 : 2);
  }
  return spelt;
}

bool IsSameFilter(std::string_view a, std::string_view b) {
  if (!absl::EqualsIgnoreCase({a.data(), a.size()}, {b.data(), b.size()})) return false;
  const auto is_letter = [](char c) { return absl::ascii_isalpha(c); };
  if (std::count_if(a.begin(), a.end(), is_letter) == 1) return a == b;
  // These name one band as capitals and another as small letters, also in "R-band" or "SDSS r".
  constexpr std::string_view kBands = "ubgvrizy";
  for (std::size_t k = 0; k < a.size(); ++k) {
    const bool alone = (k == 0 || !is_letter(a[k - 1])) && (k + 1 == a.size() || !is_letter(a[k + 1]));
    if (alone && a[k] != b[k] && kBands.find(absl::ascii_tolower(a[k])) != std::string_view::npos)
      return false;
  }
  return true;
}

const std::string& FilterNameOf(const FrameInfo& info) {
  return info.filter.empty() ? info.possible_filter : info.filter;
}

std::string IsoTime(absl::Time time) {
  const std::int64_t microseconds = absl::ToUnixMicros(time + absl::Nanoseconds(500));
  return absl::FormatTime(microseconds % 1000 == 0 ? "%E4Y-%m-%dT%H:%M:%E3S" : "%E4Y-%m-%dT%H:%M:%E6S",
                          absl::FromUnixMicros(microseconds), absl::UTCTimeZone());
}

double ModifiedJulianDate(absl::Time time) {
  return kUnixEpochMjd + absl::FDivDuration(time - absl::UnixEpoch(), absl::Hours(24));
}

absl::Time TimeOfMjd(double days) {
  // A double holds a Julian date to 40 microseconds, so finer digits would be noise.
  return absl::FromUnixMillis(std::llround((days - kUnixEpochMjd) * 86'400'000));
}

}  // namespace nightjar
