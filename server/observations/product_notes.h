// Tells whether an observation's notes are still those that its stored products were made with.
#pragma once

#include <cstdint>
#include <string_view>

#include "pipeline/results/results.h"

namespace nightjar {

// Of the notes that bear on that kind's products, which goals never do. It is part of the stored format.
std::uint64_t ChecksumOfProductNotes(Notes notes, std::string_view kind);

}  // namespace nightjar
