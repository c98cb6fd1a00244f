#include "core/io/child_process.h"
#include "core/io/descriptor.h"
#include "core/io/support_windows.h"
#include "core/io/system.h"

#include <windows.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <mutex>

namespace ckptview {
namespace {

constexpr DWORD kPipeBytes = 1 << 16;

HANDLE handleOf(const Descriptor& descriptor)
{
    return os::handleOf(descriptor.number());
}

void require(bool succeeded, const std::string& program)
{
    if (!succeeded && !os::failed()) {
        throwSystemError("cannot start " + program);
    }
}

Descriptor owned(HANDLE handle, const std::string& program)
{
    require(handle != nullptr && handle != INVALID_HANDLE_VALUE, program);
    return {os::numberOf(handle), program};
}

/// On the PATH alone: Windows would look in the current folder first, which may be a stranger's download.
std::wstring pathOfProgram(const std::string& program)
{
    const wchar_t* folders = ::_wgetenv(L"PATH");
    std::wstring path(32768, 0);
    path.resize(::SearchPathW(folders != nullptr && *folders != 0 ? folders : L";",
        os::toWide(program).c_str(), L".exe", path.size(), path.data(), nullptr));
    require(!path.empty(), program);
    return path;
}

/// As the C runtime parts it again: backslashes are doubled where they come before a quote.
std::wstring commandLineOf(const std::vector<std::string>& words)
{
    std::string line;
    for (const auto& word : words) {
        line += line.empty() ? "\"" : " \"";
        std::size_t backslashes = 0;
        for (const char letter : word) {
            line.append(letter == '"' ? backslashes + 1 : 0, '\\').push_back(letter);
            backslashes = letter == '\\' ? backslashes + 1 : 0;
        }
        line.append(backslashes, '\\').push_back('"');
    }
    return os::toWide(line);
}

std::wstring environmentBlockWith(const std::vector<std::string>& added)
{
    std::wstring block;
    for (const auto& each : added) {
        block.append(os::toWide(each)).push_back(0);
    }
    wchar_t* const ours = ::GetEnvironmentStringsW();
    for (const wchar_t* each = ours; each != nullptr && *each != 0; each += std::wcslen(each) + 1) {
        const auto text = os::fromWide(each);
        if (std::ranges::none_of(added, [&](const std::string& own) {
                return ::_strnicmp(own.c_str(), text.c_str(), own.find('=') + 1) == 0;
            })) {
            block.append(each).push_back(0);
        }
    }
    ::FreeEnvironmentStringsW(ours);
    return block + L'\0';
}

/// Waits for the read or write that `begin` starts, or for `hungUp`. Returns the count of bytes, or 0.
template <class Begin>
DWORD transfer(const Descriptor& pipe, const Descriptor& hungUp, Begin begin)
{
    const auto done = owned(::CreateEventW(nullptr, TRUE, FALSE, nullptr), pipe.name());
    OVERLAPPED request{};
    request.hEvent = handleOf(done);
    if (!begin(handleOf(pipe), &request)) {
        if (::GetLastError() != ERROR_IO_PENDING) {
            return 0;
        }
        const std::array events{handleOf(done), handleOf(hungUp)};
        if (::WaitForMultipleObjects(events.size(), events.data(), FALSE, INFINITE) != WAIT_OBJECT_0) {
            ::CancelIoEx(handleOf(pipe), &request);
        }
    }
    DWORD count = 0;
    return ::GetOverlappedResult(handleOf(pipe), &request, &count, TRUE) ? count : 0;
}

DWORD pieceOf(std::size_t bytes)
{
    return static_cast<DWORD>(std::min<std::size_t>(bytes, kPipeBytes));
}

} // namespace

struct ChildProcess::Handles {
    /// Named pipes, since a thread that waits on a plain one cannot be woken.
    std::array<std::optional<Descriptor>, 3> streams;
    /// Guards the first stream, which hangUp() closes so that the program sees the end of its input.
    std::mutex inputMutex;
    std::optional<Descriptor> hungUp;
    std::optional<Descriptor> process;
    std::optional<int> status;
};

ChildProcess::ChildProcess(const std::vector<std::string>& words, const std::vector<std::string>& environment)
    : m_handles(std::make_unique<Handles>())
{
    const auto& program = words.at(0);
    const auto path = pathOfProgram(program);
    m_handles->hungUp.emplace(owned(::CreateEventW(nullptr, TRUE, FALSE, nullptr), program));
    std::vector<Descriptor> theirs;
    for (auto& stream : m_handles->streams) {
        static std::atomic<unsigned> serial;
        const auto name =
            LR"(\\.\pipe\ckptview-)" + std::to_wstring(os::processId()) + L"-" + std::to_wstring(serial++);
        const bool isInput = theirs.empty();
        stream.emplace(owned(::CreateNamedPipeW(name.c_str(),
                                 (isInput ? PIPE_ACCESS_OUTBOUND : PIPE_ACCESS_INBOUND) | FILE_FLAG_OVERLAPPED
                                     | FILE_FLAG_FIRST_PIPE_INSTANCE,
                                 PIPE_REJECT_REMOTE_CLIENTS, 1, kPipeBytes, kPipeBytes, 0, nullptr),
            program));
        SECURITY_ATTRIBUTES inherited{sizeof inherited, nullptr, TRUE};
        theirs.push_back(
            owned(::CreateFileW(name.c_str(),
                      isInput ? GENERIC_READ | FILE_WRITE_ATTRIBUTES : GENERIC_WRITE | FILE_READ_ATTRIBUTES,
                      0, &inherited, OPEN_EXISTING, 0, nullptr),
                program));
    }

    // It inherits these three alone, and not the pipes of a program that another thread is starting.
    std::array handles{handleOf(theirs[0]), handleOf(theirs[1]), handleOf(theirs[2])};
    SIZE_T listBytes = 0;
    ::InitializeProcThreadAttributeList(nullptr, 1, 0, &listBytes);
    std::vector<std::byte> list(listBytes);
    STARTUPINFOEXW start{{.cb = sizeof start,
                             .dwFlags = STARTF_USESTDHANDLES,
                             .hStdInput = handles[0],
                             .hStdOutput = handles[1],
                             .hStdError = handles[2]},
        reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(list.data())};
    require(::InitializeProcThreadAttributeList(start.lpAttributeList, 1, 0, &listBytes), program);
    const std::shared_ptr<_PROC_THREAD_ATTRIBUTE_LIST> listGuard(
        start.lpAttributeList, ::DeleteProcThreadAttributeList);
    require(::UpdateProcThreadAttribute(start.lpAttributeList, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST,
                handles.data(), sizeof handles, nullptr, nullptr),
        program);

    // ssh asks for a password in our console. Without one, it must not open its own.
    const DWORD flags = EXTENDED_STARTUPINFO_PRESENT | CREATE_UNICODE_ENVIRONMENT
        | (::GetConsoleCP() == 0 ? CREATE_NO_WINDOW : 0);
    auto line = commandLineOf(words);
    auto variables = environmentBlockWith(environment);
    PROCESS_INFORMATION started{};
    require(::CreateProcessW(path.c_str(), line.data(), nullptr, nullptr, TRUE, flags, variables.data(),
                nullptr, &start.StartupInfo, &started),
        program);
    ::CloseHandle(started.hThread);
    m_handles->process.emplace(owned(started.hProcess, program));
}

ChildProcess::~ChildProcess()
{
    hangUp();
    finish();
}

std::size_t ChildProcess::read(Stream stream, std::span<char> out) const
{
    return transfer(*m_handles->streams[stream == Stream::Output ? 1 : 2], *m_handles->hungUp,
        [&](HANDLE pipe, OVERLAPPED* request) {
            return ::ReadFile(pipe, out.data(), pieceOf(out.size()), nullptr, request);
        });
}

bool ChildProcess::write(std::string_view bytes) const
{
    const std::scoped_lock lock(m_handles->inputMutex);
    for (DWORD count = 1; count > 0 && m_handles->streams[0] && !bytes.empty(); bytes.remove_prefix(count)) {
        count = transfer(*m_handles->streams[0], *m_handles->hungUp, [&](HANDLE pipe, OVERLAPPED* request) {
            return ::WriteFile(pipe, bytes.data(), pieceOf(bytes.size()), nullptr, request);
        });
    }
    return bytes.empty();
}

void ChildProcess::hangUp() const
{
    ::SetEvent(handleOf(*m_handles->hungUp));
    const std::scoped_lock lock(m_handles->inputMutex);
    m_handles->streams[0].reset();
}

std::optional<int> ChildProcess::finish(bool isPatient)
{
    constexpr DWORD kMomentMilliseconds = 500;
    if (auto& process = m_handles->process) {
        if (DWORD status = 0;
            ::WaitForSingleObject(handleOf(*process), isPatient ? kMomentMilliseconds : 0) == WAIT_OBJECT_0
            && ::GetExitCodeProcess(handleOf(*process), &status)) {
            m_handles->status = static_cast<int>(status);
        } else {
            ::TerminateProcess(handleOf(*process), 1);
        }
        process.reset();
    }
    return m_handles->status;
}

std::size_t readStandardInput(std::span<char> out)
{
    DWORD count = 0;
    return ::ReadFile(::GetStdHandle(STD_INPUT_HANDLE), out.data(), pieceOf(out.size()), &count, nullptr)
        ? count
        : 0;
}

bool writeStandardOutput(std::string_view bytes)
{
    for (DWORD count = 0; !bytes.empty(); bytes.remove_prefix(count)) {
        if (!::WriteFile(
                ::GetStdHandle(STD_OUTPUT_HANDLE), bytes.data(), pieceOf(bytes.size()), &count, nullptr)) {
            return false;
        }
    }
    return true;
}

} // namespace ckptview
