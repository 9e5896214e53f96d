#include "pipeline/mosaic/repeats.h"

#include <algorithm>

#include "pipeline/fits/text.h"
#include "pipeline/frame/names.h"
#include "pipeline/mosaic/grids.h"

namespace nightjar::mosaic {
namespace {

// What a product's header says of the frames in it.
struct Contents {
  enum class Kind : std::uint8_t { kFrame, kStack, kMosaic };

  const Piece* piece;
  Kind kind;
  std::string instrument;
  double begin, end;   // MJD; NaN for another program's image
  std::string stacks;  // a mosaic's history, which names them
};

// A long line of history is broken at a blank.
std::string WithoutBlanks(std::string text) {
  std::erase(text, ' ');
  return text;
}

Contents ContentsOf(const Piece& piece) {
  using enum Contents::Kind;
  const Header& header = piece.file.header();
  Contents contents{&piece,
                    header.Has("NSTACKS")    ? kMosaic
                    : header.Has("NCOMBINE") ? kStack
                                             : kFrame,
                    header.Text("INSTRUME").value_or(""), NAN, NAN};
  if (!piece.file.is_ours()) return contents;
  contents.begin = header.Number("MJD-BEG").value_or(NAN),
  contents.end = header.Number("MJD-END").value_or(NAN);
  if (absl::Time start;
      contents.kind == kFrame &&
      absl::ParseTime("%Y-%m-%dT%H:%M:%E*S", header.Text("DATE-OBS").value_or(""), &start, nullptr))
    contents.begin = contents.end = ModifiedJulianDate(start);
  for (const HeaderEntry& entry : header.Entries()) {
    if (contents.kind == kMosaic && entry.commentary) contents.stacks += WithoutBlanks(entry.text);
  }
  return contents;
}

bool HoldsAllOf(const Contents& whole, const Contents& part) {
  using enum Contents::Kind;
  constexpr double kMillisecond = 1e-3 / 86400;
  const Piece &outer = *whole.piece, &inner = *part.piece;
  const double before = part.begin - whole.begin, after = whole.end - part.end;
  if (!(before > -kMillisecond && after > -kMillisecond) || whole.kind < part.kind ||
      whole.instrument != part.instrument || outer.filter != inner.filter)
    return false;
  if (whole.kind == kMosaic && part.kind != kMosaic)
    return Contains(whole.stacks, "stack:" + WithoutBlanks(ToAscii(inner.name)));
  if (outer.detector != inner.detector || outer.target != inner.target) return false;
  if (whole.kind != part.kind) return true;
  // Stacks of the odd and the even frames have neither end in common.
  return (before < kMillisecond || after < kMillisecond) &&
         (!outer.plate || !inner.plate || AreOneField(outer.outline(), inner.outline()));
}

}  // namespace

std::vector<std::string> RemoveRepeats(std::vector<Piece>& pieces) {
  std::vector<Contents> all;
  std::ranges::transform(pieces, std::back_inserter(all), ContentsOf);
  std::vector<bool> repeats;
  for (const Contents& part : all) {
    repeats.push_back(std::ranges::any_of(all, [&](const Contents& whole) {
      return HoldsAllOf(whole, part) && (&whole < &part || !HoldsAllOf(part, whole));
    }));
  }
  std::vector<std::string> names;
  std::vector<Piece> kept;
  for (std::size_t k = 0; k < pieces.size(); ++k) {
    if (repeats[k]) {
      names.push_back(pieces[k].name);
    } else {
      kept.push_back(std::move(pieces[k]));
    }
  }
  pieces = std::move(kept);
  return names;
}

}  // namespace nightjar::mosaic
