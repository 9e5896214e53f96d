// Tells whether an observation's notes are still those that its stored products were made with.
#pragma once

#include <cstdint>

#include "pipeline/results/results.h"

namespace nightjar {

// Of the notes that bear on products, which goals do not. It is part of the stored format.
std::uint64_t ChecksumOfProductNotes(Notes notes);

}  // namespace nightjar
