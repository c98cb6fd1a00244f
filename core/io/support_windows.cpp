#include "core/io/support_windows.h"

#include "core/io/system.h"

#include <windows.h>

#include <cerrno>
#include <system_error>

namespace ckptview::os {
namespace {

/// Added to those of Windows' codes that have no twin among errno's.
constexpr int kOwnCodes = 1 << 20;

} // namespace

std::wstring toWide(std::string_view text)
{
    std::wstring wide(text.size(), 0);
    const auto size = static_cast<int>(text.size());
    wide.resize(::MultiByteToWideChar(CP_UTF8, 0, text.data(), size, wide.data(), size));
    return wide;
}

std::string fromWide(std::wstring_view text)
{
    std::string narrow(3 * text.size(), 0);
    narrow.resize(::WideCharToMultiByte(CP_UTF8, 0, text.data(), static_cast<int>(text.size()), narrow.data(),
        static_cast<int>(narrow.size()), nullptr, nullptr));
    return narrow;
}

bool failed()
{
    switch (const auto code = ::GetLastError()) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_DRIVE:
    case ERROR_INVALID_NAME:
    case ERROR_DELETE_PENDING: errno = ENOENT; break;
    case ERROR_DIRECTORY: errno = ENOTDIR; break;
    case ERROR_FILE_EXISTS:
    case ERROR_ALREADY_EXISTS: errno = EEXIST; break;
    case ERROR_ACCESS_DENIED: errno = EACCES; break;
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL: errno = ENOSPC; break;
    case ERROR_TOO_MANY_OPEN_FILES: errno = EMFILE; break;
    case ERROR_NOT_ENOUGH_MEMORY:
    case ERROR_OUTOFMEMORY:
    case ERROR_NO_SYSTEM_RESOURCES: errno = ENOMEM; break;
    default: errno = kOwnCodes + static_cast<int>(code & 0xFFFF);
    }
    return false;
}

std::string errorText(int code)
{
    if (code < kOwnCodes) {
        return std::generic_category().message(code);
    }
    std::wstring text(512, 0);
    text.resize(::FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS, nullptr,
        code - kOwnCodes, 0, text.data(), text.size(), nullptr));
    text.erase(text.find_last_not_of(L". \r\n") + 1);
    return text.empty() ? "Windows error " + std::to_string(code - kOwnCodes) : fromWide(text);
}

} // namespace ckptview::os
