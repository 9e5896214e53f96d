#include "server/observations/product_notes.h"

#include <fmt/core.h>

#include "pipeline/photometry/marks.h"
#include "pipeline/spectra/goals.h"
#include "server/storage/checksum.h"

namespace nightjar {

std::uint64_t ChecksumOfProductNotes(Notes notes) {
  for (const auto& [number, range] : spectra::RangesIn(notes)) notes.erase(spectra::KeyOfRange(range.name));
  for (const auto& [number, mark] : photometry::MarksIn(notes))
    notes[photometry::KeyOfMark(mark.name)] = photometry::NoteOfMark({.place = mark.place}, 0);
  std::string text;
  for (const auto& [key, value] : notes) text += fmt::format("{}\n{}\n", key, value);
  return Checksum({}).Finish(text);
}

}  // namespace nightjar
