#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace ckptview {

/// A failure whose message is written for the user.
class Error : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// The bytes are not what the format allows.
class FormatError : public Error {
public:
    using Error::Error;
    FormatError(std::uint64_t offset, const std::string& message)
        : Error("at byte " + std::to_string(offset) + ", " + message)
    {
    }
};

/// The bytes end before the structure does.
class TruncatedError : public FormatError {
public:
    using FormatError::FormatError;
};

/// The file on disk is no longer the one that was opened. Not a FormatError, so that no handler
/// of damage mistakes it for a fault of the checkpoint.
class FileChangedError : public Error {
public:
    using Error::Error;
};

class Cancelled : public std::exception {
public:
    const char* what() const noexcept override { return "cancelled"; }
};

} // namespace ckptview
