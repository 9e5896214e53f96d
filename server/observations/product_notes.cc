#include "server/observations/product_notes.h"

#include <fmt/core.h>

#include "pipeline/photometry/marks.h"
#include "pipeline/spectra/goals.h"
#include "server/storage/checksum.h"

namespace nightjar {

std::uint64_t ChecksumOfProductNotes(Notes notes, std::string_view kind) {
  for (const auto& [number, range] : spectra::RangesIn(notes)) notes.erase(spectra::KeyOfRange(range.name));
  for (const auto& [number, mark] : photometry::MarksIn(notes)) {
    const std::string key = photometry::KeyOfMark(mark.name);
    notes[key] = photometry::NoteOfMark({.place = mark.place}, 0);
    if (kind == "series") notes.erase(key);  // which has no light curves or forced fluxes
  }
  std::string text;
  for (const auto& [key, value] : notes) text += fmt::format("{}\n{}\n", key, value);
  return Checksum({}).Finish(text);
}

}  // namespace nightjar
