// The first line is a file's path, and each other line a card of any length.
#include <cmath>

#include "pipeline/base/status.h"
#include "pipeline/fits/card.h"
#include "pipeline/fits/text.h"
#include "pipeline/fits/values/angle.h"
#include "pipeline/fits/values/time.h"
#include "pipeline/products/unit_power.h"
#include "tests/fuzz/properties.h"
#include "tests/fuzz/targets.h"

namespace nightjar::fuzz {
namespace {

void CheckValue(const std::string& text) {
  NIGHTJAR_REQUIRE(IsUtf8(text));
  if (const auto number = ParseNumber(text)) {
    NIGHTJAR_REQUIRE(std::isfinite(*number));
    if (text.find_first_of(",dD") == std::string::npos)
      NIGHTJAR_REQUIRE(*number == std::strtod(text.c_str(), nullptr));
  }
  if (const auto angle = ParseSexagesimal(text)) NIGHTJAR_REQUIRE(std::abs(*angle) < 362);
  if (const auto time = ParseTimeOfDay(text))
    NIGHTJAR_REQUIRE(*time >= absl::ZeroDuration() && *time <= absl::Hours(25) + absl::Seconds(1));
  if (const auto date = ParseDate(text)) {
    const auto year = absl::ToCivilYear(date->time, absl::UTCTimeZone()).year();
    NIGHTJAR_REQUIRE(year >= 1799 && year <= 2201);
  }
}

// Products inherit the entries of a raw header.
void CheckWriting(const HeaderEntry& entry) {
  const std::string cards = FormatEntry(entry);
  NIGHTJAR_REQUIRE(cards.size() % kCardBytes == 0);
  for (const char c : cards) NIGHTJAR_REQUIRE(c >= ' ' && c <= '~');
  if (cards.empty() || !entry.quoted) return;
  const std::vector<HeaderEntry> read = Header(ExactCopy(cards)).Entries();
  const std::string written(Trimmed(ToAscii(entry.text)));
  NIGHTJAR_REQUIRE(written.empty() || (read.size() == 1 && read[0].text == written));
}

}  // namespace

void CheckHeader(std::string_view input) {
  const std::vector<std::string_view> lines = Pieces(input, "\n");
  const std::vector<std::string> cards(lines.begin() + 1, lines.end());
  const Header header = Header::FromCards(cards);
  for (const HeaderEntry& entry : header.Entries()) {
    CheckValue(entry.text);
    CheckWriting(entry);
    NIGHTJAR_REQUIRE(IsUtf8(UnitToPower(entry.text, 2)));
    if (entry.commentary) continue;
    NIGHTJAR_REQUIRE(header.Text(entry.keyword) == entry.text);
    NIGHTJAR_REQUIRE(header.AllTexts(entry.keyword).at(0) == entry.text);
    NIGHTJAR_REQUIRE(IsUtf8(header.Comment(entry.keyword)));
    const auto number = header.Number(entry.keyword);
    if (const auto whole = header.Integer(entry.keyword); whole && number)
      NIGHTJAR_REQUIRE(static_cast<double>(*whole) == *number);
    NIGHTJAR_REQUIRE(!(number && header.Logical(entry.keyword)));
  }
  ReadSmallFrame(cards, lines[0]).IgnoreError();
}

}  // namespace nightjar::fuzz
