#include "pipeline/fits/card.h"

#include <fmt/format.h>

#include <algorithm>

#include "pipeline/fits/text.h"

namespace nightjar {
namespace {

constexpr std::size_t kNone = std::string_view::npos;

bool StartsWithWord(std::string_view card, std::string_view word) {
  return card.size() >= word.size() &&
         std::equal(word.begin(), word.end(), card.begin(), [](char a, char b) { return a == UpperCase(b); });
}

// Where an unquoted value ends: at the first slash, unless the value is a date such as 19/05/94.
std::size_t BareValueEnd(std::string_view field) {
  const std::string_view start = field.substr(0, field.find_first_not_of("0123456789/"));
  return field.find('/', Split(start, "/").size() == 3 ? start.find_last_of(kDigits) : 0);
}

std::string Padded(std::string_view line) {
  std::string card(kCardBytes, ' ');
  line.copy(card.data(), kCardBytes);
  return card;
}

std::string WithComment(const std::string& line, std::string_view comment) {
  if (comment.empty() || line.size() + 4 > kCardBytes) return Padded(line);
  return Padded(fmt::format("{:30} / {}", line, ToAscii(comment)));
}

std::string FormatCommentary(std::string_view keyword, std::string_view text) {
  constexpr std::size_t kRoom = kCardBytes - 8;
  std::string cards;
  do {
    std::size_t length = std::min(text.size(), kRoom);
    // Breaking at a blank keeps file names whole for those who search the header.
    const std::size_t blank = text.rfind(' ', kRoom);
    if (text.size() > kRoom && blank != kNone && blank > 0) length = blank;
    cards += Padded(fmt::format("{:8}{}", keyword, text.substr(0, length)));
    text = Trimmed(text.substr(length));
  } while (!text.empty());
  return cards;
}

std::string FormatString(std::string line, std::string_view text, std::string_view comment) {
  std::string cards;
  line += '\'';
  const auto written = [](std::string_view rest) {
    return rest.size() + std::count(rest.begin(), rest.end(), '\'');
  };
  for (std::size_t left = written(text); !text.empty(); text.remove_prefix(1)) {
    const std::size_t width = text[0] == '\'' ? 2 : 1;
    if (line.size() + left + 1 > kCardBytes && line.size() + width + 2 > kCardBytes) {
      cards += Padded(line + "&'");
      line = "CONTINUE  '";
    }
    line.append(width, text[0]);
    left -= width;
  }
  if (cards.empty() && line.size() < 19) line.resize(19, ' ');
  return cards + WithComment(line + '\'', comment);
}

}  // namespace

CardParts SplitCard(std::string_view card) {
  const std::size_t equals = card.find('=');
  if (equals == kNone) return {};
  std::string_view keyword = card.substr(0, equals);
  if (StartsWithWord(card, "HIERARCH ")) {
    keyword.remove_prefix(9);
  } else if (StartsWithWord(card, "COMMENT") || StartsWithWord(card, "HISTORY") ||
             StartsWithWord(card, "CONTINUE") || (equals > 8 && IsBlank(card[0])) ||
             Contains(Trimmed(keyword), " ")) {
    return {};
  }
  return {Trimmed(keyword), card.substr(equals + 1)};
}

HeaderEntry ParseValueField(std::string_view field) {
  field = Trimmed(field);
  HeaderEntry entry;
  entry.quoted = field.starts_with('\'') || field.starts_with('"');
  std::size_t slash = kNone;
  if (entry.quoted) {
    const char quote = field[0];
    for (std::size_t i = 1; i < field.size(); ++i) {
      if (field[i] == quote && i + 1 < field.size() && field[i + 1] == quote) {
        ++i;
      } else if (field[i] == quote) {
        // A lone quote is an apostrophe, as in 'Barnard's Star', when no comment but another quote follows.
        const std::string_view rest = Trimmed(field.substr(i + 1));
        if (rest.starts_with('/') || rest.find(quote) == kNone) {
          slash = field.find('/', i);
          break;
        }
      }
      entry.text += field[i];
    }
  } else {
    slash = BareValueEnd(field);
    entry.text = field.substr(0, slash);
  }
  if (slash != kNone) entry.comment = Trimmed(field.substr(slash + 1));
  return entry;
}

std::string FormatEntry(const HeaderEntry& entry) {
  const std::string text = ToAscii(entry.text);
  if (entry.commentary) return FormatCommentary(entry.keyword, text);

  const std::string keyword = UpperCase(Trimmed(ToAscii(entry.keyword)));
  const auto is_standard = [](char c) { return IsLetter(c) || IsDigit(c) || c == '-' || c == '_'; };
  const auto is_hierarchical = [&](char c) { return is_standard(c) || c == ' ' || c == '.'; };
  if (keyword.empty() || keyword.size() > 60 ||
      !std::all_of(keyword.begin(), keyword.end(), is_hierarchical) ||
      IsOneOf(keyword, "END CONTINUE HIERARCH COMMENT HISTORY")) {
    return {};
  }
  const bool standard = keyword.size() <= 8 && std::all_of(keyword.begin(), keyword.end(), is_standard);
  std::string line = standard ? fmt::format("{:8}= ", keyword) : fmt::format("HIERARCH {} = ", keyword);
  if (entry.quoted) return FormatString(std::move(line), text, entry.comment);
  line += standard ? fmt::format("{:>20}", text) : text;
  return line.size() > kCardBytes ? std::string() : WithComment(line, entry.comment);
}

void CloseHeader(std::string& cards) {
  cards += "END";
  cards.resize(PaddedSize(cards.size()), ' ');
}

bool DescribesStorage(std::string_view keyword) {
  const std::string_view stem = keyword.substr(0, keyword.find_last_not_of(kDigits) + 1);
  return IsOneOf(
             keyword,
             "SIMPLE XTENSION BITPIX NAXIS EXTEND NEXTEND PCOUNT GCOUNT GROUPS BLOCKED BZERO BSCALE BLANK "
             "EXTNAME EXTVER EXTLEVEL INHERIT CHECKSUM DATASUM DATAMIN DATAMAX TFIELDS THEAP LONGSTRN ZIMAGE "
             "ZCMPTYPE ZBITPIX ZNAXIS ZMASKCMP ZQUANTIZ ZDITHER0 ZSIMPLE ZTENSION ZEXTEND ZBLOCKED ZPCOUNT "
             "ZGCOUNT ZHECKSUM ZDATASUM ZBLANK ZSCALE ZZERO") ||
         (stem != keyword &&
          IsOneOf(stem,
                  "NAXIS ZNAXIS ZTILE ZNAME ZVAL TTYPE TFORM TUNIT TSCAL TZERO TNULL TDISP TDIM "
                  "TBCOL TCTYP TCUNI TCRPX TCRVL TCDLT TCROT PTYPE PSCAL PZERO"));
}

}  // namespace nightjar
