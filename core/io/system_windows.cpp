#include "core/io/support_windows.h"
#include "core/io/system.h"

#include <windows.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdlib>

namespace ckptview::os {
namespace {

constexpr DWORD kLargestTransferBytes = 16 << 20;
constexpr DWORD kReadAndWrite = GENERIC_READ | GENERIC_WRITE;

std::wstring fullPath(const std::string& path)
{
    const auto wide = toWide(path);
    std::wstring full(::GetFullPathNameW(wide.c_str(), 0, nullptr, nullptr), 0);
    const auto length = ::GetFullPathNameW(wide.c_str(), full.size(), full.data(), nullptr);
    full.resize(length < full.size() ? length : 0);
    return full;
}

/// The form that may be longer than 260 characters.
std::wstring longPath(const std::string& path)
{
    auto full = fullPath(path);
    if (full.empty() || full.starts_with(LR"(\\?\)") || full.starts_with(LR"(\\.\)")) {
        return full;
    }
    return full.starts_with(LR"(\\)") ? LR"(\\?\UNC)" + full.substr(1) : LR"(\\?\)" + full;
}

/// Others may write, rename and delete the file meanwhile.
int openShared(const std::string& path, DWORD access, DWORD creation, DWORD flags = 0)
{
    const int file = numberOf(::CreateFileW(longPath(path).c_str(), access,
        FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, nullptr, creation, flags, nullptr));
    if (file < 0) {
        failed();
    }
    return file;
}

/// Opens a file or folder only to ask about it, which needs no right to read it.
template <class Ask>
auto askAbout(const std::string& path, DWORD flags, Ask ask) -> decltype(ask(0))
{
    const int file =
        openShared(path, FILE_READ_ATTRIBUTES, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS | flags);
    if (file < 0) {
        return {};
    }
    const auto answer = ask(file);
    close(file);
    return answer;
}

std::uint64_t wholeOf(DWORD high, DWORD low)
{
    return std::uint64_t{high} << 32 | low;
}

OVERLAPPED positionAt(std::uint64_t offset)
{
    OVERLAPPED position{};
    position.Offset = static_cast<DWORD>(offset);
    position.OffsetHigh = static_cast<DWORD>(offset >> 32);
    return position;
}

template <class Information>
bool set(int file, FILE_INFO_BY_HANDLE_CLASS kind, Information information)
{
    return ::SetFileInformationByHandle(handleOf(file), kind, &information, sizeof information) || failed();
}

std::string variable(const wchar_t* name)
{
    const wchar_t* value = ::_wgetenv(name);
    return localPath(fromWide(value != nullptr ? value : L""));
}

/// The length of the part at the start of `glob` that matches one character, or 0 if it is not `letter`.
std::size_t matchOne(std::wstring_view glob, wchar_t letter)
{
    const std::size_t first = glob.starts_with(L"[!") || glob.starts_with(L"[^") ? 2 : 1;
    const auto end = glob.starts_with(L'[') ? glob.find(L']', first + 1) : std::wstring_view::npos;
    if (end == std::wstring_view::npos) {
        return glob.starts_with(L'?') || glob.starts_with(letter) ? 1 : 0;
    }
    bool isListed = false;
    for (auto at = first; at < end; ++at) {
        const auto low = glob[at];
        at += at + 2 < end && glob[at + 1] == L'-' ? 2 : 0;
        isListed = isListed || (low <= letter && letter <= glob[at]);
    }
    return isListed == (first == 1) ? end + 1 : 0;
}

} // namespace

std::optional<Status> statusOf(const std::string& path)
{
    return askAbout(path, 0, statusOfOpen);
}

std::optional<Status> statusOfLink(const std::string& path)
{
    return askAbout(path, FILE_FLAG_OPEN_REPARSE_POINT, [](int file) {
        auto status = statusOfOpen(file);
        // A file that a cloud drive has yet to fetch is a reparse point too, but no link.
        if (FILE_ATTRIBUTE_TAG_INFO tag{}; status
            && ::GetFileInformationByHandleEx(handleOf(file), FileAttributeTagInfo, &tag, sizeof tag)
            && (tag.FileAttributes & FILE_ATTRIBUTE_REPARSE_POINT) != 0
            && IsReparseTagNameSurrogate(tag.ReparseTag)) {
            status->type = Entry::Type::BrokenLink;
        }
        return status;
    });
}

std::optional<Status> statusOfOpen(int file)
{
    if (::GetFileType(handleOf(file)) != FILE_TYPE_DISK) {
        return Status{Entry::Type::Device, {}};
    }
    BY_HANDLE_FILE_INFORMATION facts{};
    if (!::GetFileInformationByHandle(handleOf(file), &facts)) {
        failed();
        return std::nullopt;
    }
    // Windows counts in steps of 100 ns from 1601.
    constexpr std::uint64_t kStepsTo1970 = 116'444'736'000'000'000;
    const auto steps = wholeOf(facts.ftLastWriteTime.dwHighDateTime, facts.ftLastWriteTime.dwLowDateTime);
    return Status{
        (facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0 ? Entry::Type::Folder : Entry::Type::File,
        {facts.dwVolumeSerialNumber, wholeOf(facts.nFileIndexHigh, facts.nFileIndexLow),
            wholeOf(facts.nFileSizeHigh, facts.nFileSizeLow),
            static_cast<std::int64_t>((steps - kStepsTo1970) * 100)}};
}

bool isReadOnly(const std::string& path)
{
    const auto attributes = ::GetFileAttributesW(longPath(path).c_str());
    return attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_READONLY) != 0;
}

bool canBeReplaced(const std::string& path)
{
    return askAbout(path, 0, [](int file) {
        BY_HANDLE_FILE_INFORMATION facts{};
        return ::GetFileInformationByHandle(handleOf(file), &facts) && facts.nNumberOfLinks == 1;
    });
}

std::optional<std::vector<std::string>> namesIn(const std::string& folder)
{
    auto pattern = longPath(folder);
    pattern += pattern.ends_with(L'\\') ? L"*" : L"\\*";
    WIN32_FIND_DATAW found{};
    auto* const search = ::FindFirstFileExW(
        pattern.c_str(), FindExInfoBasic, &found, FindExSearchNameMatch, nullptr, FIND_FIRST_EX_LARGE_FETCH);
    std::vector<std::string> names;
    for (bool more = search != INVALID_HANDLE_VALUE; more; more = ::FindNextFileW(search, &found)) {
        if (auto name = fromWide(found.cFileName); name != "." && name != "..") {
            names.push_back(std::move(name));
        }
    }
    // The top of an empty drive has not even a ".".
    const bool isWhole =
        ::GetLastError() == ERROR_NO_MORE_FILES || ::GetLastError() == ERROR_FILE_NOT_FOUND || failed();
    if (search != INVALID_HANDLE_VALUE) {
        ::FindClose(search);
    }
    return isWhole ? std::optional(std::move(names)) : std::nullopt;
}

bool makeFolder(const std::string& path)
{
    return ::CreateDirectoryW(longPath(path).c_str(), nullptr) || failed();
}

bool rename(const std::string& from, const std::string& to)
{
    // A virus scanner holds a new file for a moment.
    for (DWORD pause = 10;; pause *= 2) {
        if (::MoveFileExW(longPath(from).c_str(), longPath(to).c_str(),
                MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH)) {
            return true;
        }
        const auto code = ::GetLastError();
        if (pause > 1000 || (code != ERROR_ACCESS_DENIED && code != ERROR_SHARING_VIOLATION)) {
            return failed();
        }
        ::Sleep(pause);
    }
}

void remove(const std::string& path)
{
    if (const auto wide = longPath(path); !::DeleteFileW(wide.c_str())) {
        ::RemoveDirectoryW(wide.c_str());
    }
}

std::optional<std::string> absolute(const std::string& path)
{
    const auto full = fullPath(path);
    return full.empty() ? std::nullopt : std::optional(localPath(fromWide(full)));
}

bool matchesGlob(const std::string& glob, const std::string& path)
{
    const auto pattern = toWide(localPath(glob));
    const auto text = toWide(localPath(path));
    // On a mismatch, the last star takes one more character.
    std::size_t at = 0;
    std::optional<std::pair<std::size_t, std::size_t>> star;
    for (std::size_t letter = 0; letter < text.size();) {
        if (at < pattern.size() && pattern[at] == L'*') {
            star = {++at, letter};
        } else if (const auto length = matchOne(std::wstring_view(pattern).substr(at), text[letter])) {
            at += length;
            ++letter;
        } else if (star) {
            at = star->first;
            letter = ++star->second;
        } else {
            return false;
        }
    }
    return pattern.find_first_not_of(L'*', at) == std::wstring::npos;
}

std::string scratchFolder()
{
    std::wstring usual(MAX_PATH + 1, 0);
    usual.resize(std::min<std::size_t>(::GetTempPathW(usual.size(), usual.data()), MAX_PATH));
    const auto chosen = variable(L"TMPDIR");
    return chosen.empty() ? localPath(fromWide(usual)) : chosen;
}

std::string cacheHome()
{
    return variable(L"LOCALAPPDATA");
}

unsigned processId()
{
    return ::GetCurrentProcessId();
}

std::size_t descriptorLimit()
{
    // Windows allows millions.
    return 8192;
}

int openToRead(const std::string& path)
{
    // The flag lets a folder be opened, and so be told from a file that is denied.
    return openShared(path, GENERIC_READ, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS);
}

int openToWrite(const std::string& path)
{
    return openShared(path, GENERIC_WRITE, OPEN_EXISTING);
}

int create(const std::string& path)
{
    return openShared(path, kReadAndWrite, CREATE_NEW);
}

int createVanishing(const std::string& path)
{
    // Unlike FILE_FLAG_DELETE_ON_CLOSE, this mark can be taken back.
    const int file = openShared(path, kReadAndWrite | DELETE, CREATE_NEW);
    if (file >= 0 && !set(file, FileDispositionInfo, FILE_DISPOSITION_INFO{TRUE})) {
        close(file);
        remove(path);
        return -1;
    }
    return file;
}

bool keep(int file, const std::string& /*path*/)
{
    return set(file, FileDispositionInfo, FILE_DISPOSITION_INFO{FALSE});
}

int createScratch(const std::string& folder)
{
    static std::atomic<unsigned> serial;
    for (;;) {
        const auto name = "ckptview-" + std::to_string(processId()) + "-" + std::to_string(serial++);
        const int file = openShared(joinPath(folder, name), kReadAndWrite, CREATE_NEW,
            FILE_ATTRIBUTE_TEMPORARY | FILE_FLAG_DELETE_ON_CLOSE);
        if (file >= 0 || errno != EEXIST) {
            return file;
        }
    }
}

int duplicate(int file)
{
    auto* const self = ::GetCurrentProcess();
    HANDLE copy = nullptr;
    return ::DuplicateHandle(self, handleOf(file), self, &copy, 0, FALSE, DUPLICATE_SAME_ACCESS) || failed()
        ? numberOf(copy)
        : -1;
}

void close(int file)
{
    ::CloseHandle(handleOf(file));
}

std::int64_t readSome(int file, std::uint64_t offset, std::span<std::byte> out)
{
    auto position = positionAt(offset);
    DWORD got = 0;
    const bool isRead = ::ReadFile(handleOf(file), out.data(),
                            std::min<std::size_t>(out.size(), kLargestTransferBytes), &got, &position)
        || ::GetLastError() == ERROR_HANDLE_EOF || failed();
    return isRead ? std::int64_t{got} : -1;
}

std::int64_t writeSome(int file, std::uint64_t offset, std::span<const std::byte> bytes)
{
    auto position = positionAt(offset);
    DWORD put = 0;
    const bool isWritten = ::WriteFile(handleOf(file), bytes.data(),
                               std::min<std::size_t>(bytes.size(), kLargestTransferBytes), &put, &position)
        || failed();
    return isWritten ? std::int64_t{put} : -1;
}

void willRead(int /*file*/, ByteRange /*range*/)
{
    // Windows takes no such hint.
}

bool claimSpace(int file, std::uint64_t sizeBytes, bool /*mayGrow*/)
{
    // Claiming less than it holds would cut the file.
    const auto status = statusOfOpen(file);
    FILE_ALLOCATION_INFO space{};
    space.AllocationSize.QuadPart = static_cast<LONGLONG>(sizeBytes);
    return !status || sizeBytes <= status->identity.sizeBytes || set(file, FileAllocationInfo, space)
        || errno != ENOSPC;
}

bool resize(int file, std::uint64_t sizeBytes)
{
    FILE_END_OF_FILE_INFO end{};
    end.EndOfFile.QuadPart = static_cast<LONGLONG>(sizeBytes);
    return set(file, FileEndOfFileInfo, end);
}

bool flush(int file)
{
    return ::FlushFileBuffers(handleOf(file)) || failed();
}

void copyOwnership(const std::string& /*path*/, int /*file*/)
{
    // A file takes its rights from its folder here.
}

} // namespace ckptview::os
