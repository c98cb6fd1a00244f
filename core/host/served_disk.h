#pragma once

#include "core/remote/store_errands.h"

#include <functional>
#include <string>

namespace ckptview {

/// This machine's disk under the address by which the other end knows it, so that every path in a result or a
/// message is already the one that it would show. "/~" is the home folder.
StorePtr servedDisk(const std::string& root);

/// Runs `work` on a store that notes all that is asked of `store`, and returns the answers.
Rehearsal rehearse(const StorePtr& store, const std::function<void(const StorePtr&)>& work);

} // namespace ckptview
