#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace ckptview::os {

std::wstring toWide(std::string_view text);
std::string fromWide(std::wstring_view text);
/// Puts Windows' reason for the last failure into errno, and returns false.
bool failed();

/// Only the lower 32 bits of a handle count, and an invalid one is -1.
inline int numberOf(void* handle)
{
    return static_cast<int>(reinterpret_cast<std::intptr_t>(handle));
}

inline void* handleOf(int number)
{
    return reinterpret_cast<void*>(static_cast<std::intptr_t>(number));
}

} // namespace ckptview::os
