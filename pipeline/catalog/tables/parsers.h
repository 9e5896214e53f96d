// The parser of each format. `rows` must outlive it.
#pragma once

#include <memory>

#include "pipeline/catalog/tables/star_rows.h"

namespace nightjar {

// CSV and its kin with semicolons, tabs, bars or blanks; ECSV; and IPAC's tables.
std::unique_ptr<TableParser> MakeTextTableParser(StarRows& rows);
// Binary and ASCII tables. Other HDUs are passed over.
std::unique_ptr<TableParser> MakeFitsTableParser(StarRows& rows);
// TABLEDATA, BINARY, BINARY2 and FITS, within the document. Nothing that it links to is opened.
std::unique_ptr<TableParser> MakeVotableParser(StarRows& rows);

// Whichever of those the first bytes call for.
std::unique_ptr<TableParser> MakeTableParser(StarRows& rows);

}  // namespace nightjar
