#include "pipeline/mosaic/repeats.h"

#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>
#include <set>

#include "pipeline/fits/text.h"
#include "pipeline/fits/values/time.h"
#include "pipeline/frame/names.h"

namespace nightjar::mosaic {
namespace {

constexpr std::string_view kFrameLine = "frame:", kContentsLine = "contents ";

// What a product's header says of the frames in it.
struct Contents {
  const Piece* piece;
  bool is_mosaic = false, is_stack = false;
  std::string camera;
  double begin = NAN, end = NAN;  // MJD
  // Without blanks, at which long lines are broken. Later history may follow a reduced frame's own.
  std::set<std::string> frames;
  std::set<std::string> marks;  // its own, or those of a mosaic's stacks
};

void ReadHistory(const Header& header, Contents& contents) {
  std::vector<std::string> frames;
  for (const HeaderEntry& entry : header.Entries()) {
    if (!entry.commentary) continue;
    if (entry.text.starts_with(kContentsLine)) contents.marks.insert(entry.text.substr(kContentsLine.size()));
    if (entry.text.starts_with(kFrameLine)) frames.emplace_back();
    if (!frames.empty()) std::ranges::remove_copy(entry.text, std::back_inserter(frames.back()), ' ');
  }
  for (const std::string& line : frames) contents.frames.insert(line.substr(0, line.find("(weight")));
}

Contents ContentsOf(const Piece& piece) {
  const Header& header = piece.file.header();
  Contents contents{&piece, header.Has("NSTACKS"), header.Has("NCOMBINE"),
                    fmt::format("{}|{}|{}|{}", header.Text("TELESCOP").value_or(""),
                                header.Text("INSTRUME").value_or(""), piece.detector, piece.filter)};
  if (piece.file.is_ours()) ReadHistory(header, contents);
  contents.begin = header.Number("MJD-BEG").value_or(NAN),
  contents.end = header.Number("MJD-END").value_or(NAN);
  if (const std::optional<Date> start = ParseDate(header.Text("DATE-OBS").value_or(""));
      start && !contents.is_stack)
    contents.begin = contents.end = ModifiedJulianDate(start->time);
  if (contents.marks.empty()) {
    // Where no frames are named, the measured noise tells images of one header apart.
    const std::string own =
        contents.frames.empty()
            ? fmt::format("{}|{}", fmt::join(header.Cards(), ""), piece.noise)
            : fmt::format("{}|{:.8f}|{}", contents.camera, contents.begin, fmt::join(contents.frames, "|"));
    contents.marks = {
        fmt::format("{:08x}", crc32_z(0, reinterpret_cast<const Bytef*>(own.data()), own.size()))};
  }
  return contents;
}

// The share of `part` that `whole` has too.
double ShareIn(const Contents& whole, const Contents& part) {
  const auto share = [](const std::set<std::string>& all, auto is_held) {
    return all.empty()
               ? 0
               : static_cast<double>(std::ranges::count_if(all, is_held)) / static_cast<double>(all.size());
  };
  if (whole.is_mosaic)
    return share(part.marks, [&](const std::string& mark) { return whole.marks.contains(mark); });
  // File names come again from night to night.
  constexpr double kMillisecond = 1e-3 / 86400;
  const bool meanwhile = part.begin < whole.end + kMillisecond && whole.begin < part.end + kMillisecond;
  if (!meanwhile || whole.camera != part.camera) return 0;
  return share(part.frames, [&](const std::string& frame) {
    const auto after = whole.frames.upper_bound(frame);
    return after != whole.frames.begin() && frame.starts_with(*std::prev(after));
  });
}

}  // namespace

std::vector<std::string> ContentsLines(const Piece& piece) {
  std::vector<std::string> lines;
  const Contents contents = ContentsOf(piece);
  for (const std::string& mark : contents.marks) lines.push_back(fmt::format("  {}{}", kContentsLine, mark));
  return lines;
}

std::vector<std::string> RemoveRepeats(std::vector<Piece>& pieces) {
  std::vector<Contents> all;
  std::ranges::transform(pieces, std::back_inserter(all), ContentsOf);
  const auto path_of = [](const Contents& one) { return ToUtf8(one.piece->file.path()); };
  std::vector<std::string> notes;
  std::vector<const Contents*> staying;
  for (const Contents& part : all) {
    const auto holder = std::ranges::find_if(all, [&](const Contents& whole) {
      return ShareIn(whole, part) == 1 && (&whole < &part || ShareIn(part, whole) < 1);
    });
    if (holder == all.end()) {
      staying.push_back(&part);
    } else {
      notes.push_back(
          fmt::format("{} is passed over, since {} has its frames", path_of(part), path_of(*holder)));
    }
  }
  std::vector<Piece> kept;
  for (auto one = staying.begin(); one != staying.end(); ++one) {
    const auto other = std::find_if(staying.begin(), one,
                                    [&](const Contents* earlier) { return ShareIn(*earlier, **one) > 0; });
    if (other != one) {
      notes.push_back(fmt::format("warning: {} and {} share frames, so VAR is too low where they overlap",
                                  path_of(**other), path_of(**one)));
    }
    kept.push_back(*(*one)->piece);
  }
  pieces = std::move(kept);
  return notes;
}

}  // namespace nightjar::mosaic
