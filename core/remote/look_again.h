#pragma once

#include <string>

namespace ckptview {

/// Makes the next calls ask the server of this address anew, for listings, the account's keys and a hub
/// revision's commit. It contacts nothing itself, and open files stay as they are.
void lookAgainAt(const std::string& address);

} // namespace ckptview
