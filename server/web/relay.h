// A page reads a sibling's observation as it does its own daemon's, by the id "ID@N": N is the sibling's
// place in the operator's list.
#pragma once

#include "server/http/siblings.h"
#include "server/web/request.h"

namespace nightjar::web {

// What follows the ids of that sibling's observations.
std::string SuffixOfSibling(std::size_t sibling);

// Passes a request for such an id on, and gives the others to `own`. `siblings` must outlive the result.
PageHandler Relayed(const Siblings& siblings, PageHandler own);

}  // namespace nightjar::web
