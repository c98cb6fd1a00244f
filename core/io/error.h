#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace ckptview {

enum class ErrorKind : std::uint8_t {
    Other,
    Missing,
    /// The system or the store will not let us read or write it.
    Denied,
    /// The bytes are not what the format allows.
    Malformed,
    Truncated,
    /// The file is no longer the one that was opened.
    Changed,
    /// Descriptors or memory ran out, which says nothing of the file.
    Shortage,
    /// The server that holds it fails, or will not answer us, which says nothing of the file either.
    Unreachable,
};

/// What would get past an error. Each front end words it: as a flag, a field or a button.
enum class Remedy : std::uint8_t {
    None,
    OpenAsRun,
    OpenAsRuns,
    ListTensors,
    Overwrite,
    SkipDamaged,
    ChooseDType,
    Exclude,
    Rename,
    TakeEverything,
    GiveWeights,
    SetRemoteCommand,
};

/// A reason why something cannot be done.
struct Problem {
    std::string text;
    Remedy remedy = Remedy::None;
};

/// A failure whose message, "location: cause", is written for the user.
class Error : public std::runtime_error {
public:
    explicit Error(const std::string& cause, Remedy remedy = Remedy::None)
        : Error(ErrorKind::Other, {}, cause, remedy)
    {
    }
    Error(ErrorKind kind, const std::string& location, const std::string& cause, Remedy remedy = Remedy::None)
        : std::runtime_error(location.empty() ? cause : location + ": " + cause)
        , m_locationBytes(location.size())
        , m_kind(kind)
        , m_remedy(remedy)
    {
    }

    ErrorKind kind() const { return m_kind; }
    Remedy remedy() const { return m_remedy; }
    /// The file may be sound, so this must end the job and never become a finding.
    bool isOutage() const { return m_kind == ErrorKind::Shortage || m_kind == ErrorKind::Unreachable; }
    /// Empty until someone who knows the file names it.
    std::string location() const { return {what(), m_locationBytes}; }
    std::string cause() const { return what() + (m_locationBytes == 0 ? 0 : m_locationBytes + 2); }
    /// The same failure, as one of `location`. It is a plain Error, so no handler of damage takes it.
    Error at(const std::string& location) const { return {m_kind, location, what(), m_remedy}; }

private:
    std::size_t m_locationBytes;
    ErrorKind m_kind;
    Remedy m_remedy;
};

/// The only error that readers may turn into damage of the checkpoint.
class FormatError : public Error {
public:
    explicit FormatError(const std::string& cause, Remedy remedy = Remedy::None)
        : Error(ErrorKind::Malformed, {}, cause, remedy)
    {
    }
    FormatError(std::uint64_t offset, const std::string& cause)
        : FormatError(atByte(offset, cause))
    {
    }
    FormatError(ErrorKind kind, const std::string& cause)
        : Error(kind, {}, cause)
    {
    }

protected:
    static std::string atByte(std::uint64_t offset, const std::string& cause)
    {
        return "at byte " + std::to_string(offset) + ", " + cause;
    }
};

/// The bytes end before the structure does.
class TruncatedError : public FormatError {
public:
    explicit TruncatedError(const std::string& cause)
        : FormatError(ErrorKind::Truncated, cause)
    {
    }
    TruncatedError(std::uint64_t offset, const std::string& cause)
        : TruncatedError(atByte(offset, cause))
    {
    }
};

class FileChangedError : public Error {
public:
    explicit FileChangedError(const std::string& cause)
        : Error(ErrorKind::Changed, {}, cause)
    {
    }
};

class Cancelled : public std::exception {
public:
    const char* what() const noexcept override { return "cancelled"; }
};

} // namespace ckptview
