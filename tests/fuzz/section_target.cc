// Each line is a section. The lines also fill the keywords that lay out a frame's amplifiers, in turn.
#include "pipeline/base/status.h"
#include "pipeline/fits/values/section.h"
#include "tests/fuzz/properties.h"
#include "tests/fuzz/targets.h"

namespace nightjar::fuzz {
namespace {

constexpr const char* kKeywords[] = {"DATASEC",
                                     "BIASSEC",
                                     "TRIMSEC",
                                     "CCDSEC",
                                     "COVER",
                                     "ROWORDER",
                                     "DATASECA",
                                     "BIASSECA",
                                     "DETSECA",
                                     "DATASECB",
                                     "BIASSECB",
                                     "DETSECB",
                                     "DATASECC",
                                     "DETSECC",
                                     "DATASECD",
                                     "DETSECD",
                                     "HIERARCH ESO DET OUT1 PRSCX"};

std::string RangeText(int start, int length, bool reversed) {
  const int low = start + 1, high = start + length;
  return fmt::format("{}:{}", reversed ? high : low, reversed ? low : high);
}

void CheckOne(std::string_view text) {
  const auto section = ParseSection(text, 40, 20);
  if (!section || section->rect == Rect()) return;
  const Rect& rect = section->rect;
  NIGHTJAR_REQUIRE(rect.x >= 0 && rect.y >= 0 && !rect.empty());
  NIGHTJAR_REQUIRE(rect.right() <= 10'000'000 && rect.top() <= 10'000'000);
  const auto again = ParseSection(fmt::format("[{},{}]", RangeText(rect.x, rect.width, section->reversed_x),
                                              RangeText(rect.y, rect.height, section->reversed_y)));
  NIGHTJAR_REQUIRE(again && again->rect == rect);
  NIGHTJAR_REQUIRE(again->reversed_x == section->reversed_x && again->reversed_y == section->reversed_y);
}

}  // namespace

void CheckSection(std::string_view input) {
  const std::vector<std::string_view> lines = Pieces(input, "\n");
  std::vector<std::string> cards;
  for (std::size_t i = 0; i < std::min(lines.size(), std::size(kKeywords)); ++i) {
    CheckOne(lines[i]);
    cards.push_back(fmt::format("{}= '{}'", kKeywords[i], lines[i]));
  }
  ReadSmallFrame(cards, "a.fits").IgnoreError();
}

}  // namespace nightjar::fuzz
