#pragma once

#include <string>
#include <vector>

#include "pipeline/fits/header.h"

namespace nightjar {

// The header's cards, less any that a reader would take for a part of its main WCS.
std::vector<std::string> CardsWithoutWcs(const Header& header);

}  // namespace nightjar
