#include "pipeline/fits/values/time.h"

#include <algorithm>
#include <cmath>

#include "pipeline/fits/text.h"

namespace nightjar {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

// -1 for anything but one to four digits.
int SmallNumber(std::string_view text) {
  if (text.empty() || text.size() > 4 || text.find_first_not_of(kDigits) != kNowhere) return -1;
  return static_cast<int>(*ParseNumber(text));
}

int MonthOf(std::string_view text) {
  if (text.size() < 3 || IsDigit(text[0])) return SmallNumber(text);
  const std::size_t at =
      std::string_view("JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC").find(UpperCase(text.substr(0, 3)));
  return at != kNowhere && at % 4 == 0 ? static_cast<int>(at / 4 + 1) : -1;
}

// Takes a run of digits or of letters, and the separator after it.
std::string_view TakePart(std::string_view& text) {
  const auto* end =
      std::find_if_not(text.begin(), text.end(), !text.empty() && IsDigit(text[0]) ? IsDigit : IsLetter);
  const std::string_view part(text.begin(), end);
  text.remove_prefix(std::min(part.size() + 1, text.size()));
  return part;
}

// What follows the date: a time, and perhaps a zone.
std::optional<absl::Duration> TimeAfterMidnight(std::string_view text) {
  const std::size_t sign = text.find_last_of("+-");
  if (sign == kNowhere || text.find(':') > sign) return ParseTimeOfDay(text);
  const std::string_view zone = text.substr(sign + 1);
  if (zone.size() < 2) return std::nullopt;
  const int hours = SmallNumber(zone.substr(0, 2)),
            minutes = zone.size() == 2 ? 0 : SmallNumber(zone.substr(zone.size() - 2));
  const auto local = ParseTimeOfDay(text.substr(0, sign));
  if (!local || hours < 0 || hours > 14 || minutes < 0) return std::nullopt;
  return *local - (text[sign] == '+' ? 1 : -1) * absl::Minutes(60 * hours + minutes);
}

}  // namespace

std::optional<Date> ParseDate(std::string_view text) {
  text = Trimmed(text);
  std::string_view first = TakePart(text), second, third;
  if (first.size() == 8) {
    second = first.substr(4, 2);
    third = first.substr(6);
    first = first.substr(0, 4);
  } else {
    second = TakePart(text);
    third = TakePart(text);
  }
  Date date;
  const bool year_first = first.size() == 4;
  int year = SmallNumber(year_first ? first : third), month = MonthOf(second);
  int day = SmallNumber(year_first ? third : first);
  if (!year_first && month > 12) std::swap(day, month);
  // The standard's dd/mm/yy is not in doubt, but cameras went on using it after 1999.
  date.ambiguous =
      !year_first && third.size() == 4 && day <= 12 && day != month && month > 0 && IsDigit(second[0]);
  if (year >= 0 && !year_first && third.size() == 2) year += year < 50 ? 2000 : 1900;
  const absl::CivilDay civil(year, month, day);
  if (year < 1800 || year > 2200 || civil.month() != month || civil.day() != day) return std::nullopt;
  date.time = absl::FromCivil(civil, absl::UTCTimeZone());

  if (Trimmed(text).empty() || IsOneOf(Trimmed(text), "UT UTC")) return date;
  const auto time = TimeAfterMidnight(text);
  if (!time) return std::nullopt;
  date.time += *time;
  date.has_time = true;
  return date;
}

std::optional<absl::Duration> ParseTimeOfDay(std::string_view text) {
  const std::string upper = UpperCase(Trimmed(text));
  text = upper;
  const bool morning = text.ends_with("AM"), afternoon = text.ends_with("PM");
  for (const std::string_view suffix : {"AM", "PM", "Z", "UTC", "UT", "GMT"}) {
    if (text.ends_with(suffix)) text.remove_suffix(suffix.size());
  }
  std::vector<std::string_view> parts = Split(text, ": -");
  if (parts.size() == 1 && std::min(text.find('.'), text.size()) == 6)
    parts = {text.substr(0, 2), text.substr(2, 2), text.substr(4)};
  if (parts.size() < 2 || parts.size() > 3) return std::nullopt;
  int hours = SmallNumber(parts[0]);
  const int minutes = SmallNumber(parts[1]);
  const double seconds = parts.size() == 3 ? ParseNumber(parts[2]).value_or(-1) : 0;
  if (hours < 0 || hours > 24 || minutes < 0 || minutes > 59 || seconds >= 61 || seconds < 0)
    return std::nullopt;
  if (morning || afternoon) hours = hours % 12 + 12 * afternoon;
  return absl::Minutes(60 * hours + minutes) + absl::Microseconds(std::llround(seconds * 1e6));
}

std::optional<absl::Time> ToUtc(absl::Time time, std::string_view scale) {
  const std::string name = UpperCase(scale.substr(0, scale.find_first_of(" (")));
  if (name.empty() || IsOneOf(name, "UTC UT UT1 GMT")) return time;
  const bool terrestrial = IsOneOf(name, "TT TDT TDB ET");
  if (!terrestrial && !IsOneOf(name, "TAI IAT GPS")) return std::nullopt;
  // The months that began with a leap second, as yyyymm. Before them TAI was 10 s ahead.
  constexpr int kLeaps[] = {197207, 197301, 197401, 197501, 197601, 197701, 197801, 197901, 198001,
                            198107, 198207, 198307, 198507, 198801, 199001, 199101, 199207, 199307,
                            199407, 199601, 199707, 199901, 200601, 200901, 201207, 201507, 201701};
  const absl::CivilMonth month = absl::ToCivilMonth(time, absl::UTCTimeZone());
  const auto leaps =
      std::upper_bound(std::begin(kLeaps), std::end(kLeaps), 100 * month.year() + month.month()) - kLeaps;
  return time - absl::Seconds(10 + leaps) -
         absl::Milliseconds(terrestrial     ? 32184
                            : name == "GPS" ? -19000
                                            : 0);
}

}  // namespace nightjar
