#pragma once

#include "core/layouts/listing.h"

#include <optional>
#include <string>

namespace ckptview {

/// The index that the folder's text file "checkpoint" names as the latest; "" if there is none. Its path may
/// be another machine's, so only the last part counts.
std::string latestIndexIn(const Listing& folder);

/// The data files of an index, found in one call where there is one; none for a file of another kind.
std::vector<Entry> dataFilesOf(const Location& index);

/// The index that `location` stands for, where that is a prefix, a data file or the file "checkpoint". Throws
/// FormatError for a data file without one.
std::optional<Location> indexMeantBy(const Location& location, bool exists);

} // namespace ckptview
