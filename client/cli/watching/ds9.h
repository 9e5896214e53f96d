// Shows stacks in SAOImage DS9, through the programs xpaset and xpaget.
#pragma once

#include <string>
#include <vector>

#include "client/cli/command.h"
#include "client/library/product.h"

namespace nightjar::cli {

struct Ds9Flags {
  bool wanted = false;
  std::string title = "ds9";

  std::vector<Option> Options();
};

// Fails when no DS9 answers within some seconds. Later, a DS9 that has gone gets a warning, and the next
// stack when it is back. The sink passes over products that are not stacks.
absl::StatusOr<client::ProductSink> ShowInDs9(const Ds9Flags& flags);

}  // namespace nightjar::cli
